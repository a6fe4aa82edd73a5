//! Transactions on the northbound database, in the OVSDB protocol of RFC 7047.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};

/// Operations that take effect together or not at all.
#[derive(Default)]
pub struct Transaction(Vec<Value>);

impl Transaction {
    /// Inserts rows and returns the set of references to them. A row that nothing refers to is collected.
    pub fn insert<'a>(&mut self, table: &str, rows: impl IntoIterator<Item = &'a Value>) -> Value {
        let mut references = Vec::new();
        for row in rows {
            let id = format!("row{}", self.0.len());
            self.0.push(json!({"op": "insert", "table": table, "row": row, "uuid-name": id}));
            references.push(json!(["named-uuid", id]));
        }
        json!(["set", references])
    }

    /// Inserts a row that can be referred to by this uuid.
    pub fn insert_as(&mut self, table: &str, uuid: &str, row: &Value) {
        self.0.push(json!({"op": "insert", "table": table, "row": row, "uuid": uuid}));
    }

    /// Inserts into a set, or deletes from it.
    pub fn mutate(&mut self, table: &str, name: &str, column: &str, mutator: &str, value: &Value) {
        let mutations = [json!([column, mutator, value])];
        self.0.push(
            json!({"op": "mutate", "table": table, "where": [["name", "==", name]], "mutations": mutations}),
        );
    }

    pub fn update(&mut self, table: &str, name: &str, columns: &Value) {
        self.0.push(json!({"op": "update", "table": table, "where": [["name", "==", name]], "row": columns}));
    }

    pub fn delete(&mut self, table: &str, name: &str) {
        self.0.push(json!({"op": "delete", "table": table, "where": [["name", "==", name]]}));
    }

    pub async fn commit(mut self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.0.insert(0, json!("OVN_Northbound"));
        let mut stream = UnixStream::connect(format!("{}/ovnnb_db.sock", super::FOLDER)).await?;
        let request = json!({"id": 0, "method": "transact", "params": self.0});
        stream.write_all(request.to_string().as_bytes()).await?;

        let mut bytes = Vec::new();
        let reply: Value = loop {
            ensure!(stream.read_buf(&mut bytes).await? > 0, "the northbound database hung up");
            match serde_json::from_slice(&bytes) {
                Err(error) if error.is_eof() => {}
                reply => break reply?,
            }
        };
        let results = reply["result"].as_array().into_iter().flatten().chain([&reply]);
        let errors: Vec<_> =
            results.filter(|result| !result["error"].is_null()).map(Value::to_string).collect();
        ensure!(errors.is_empty(), "the northbound database refused: {}", errors.join(", "));
        Ok(())
    }
}
