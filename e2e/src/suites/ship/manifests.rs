//! What `config/` grants, and what it asks for.

use anyhow::{Result, ensure};

use crate::rig::{Cluster, audit::OPERATOR, eventually, repo};

async fn install(cluster: &Cluster, folder: &str) -> Result<()> {
    let folder = repo(folder);
    let apply = ["apply", "--server-side", "--warnings-as-errors", "-k", &folder.to_string_lossy()];
    cluster.kubectl(&apply).await.map(drop)
}

/// Each row is a user, a request in the namespace `default`, and whether RBAC allows it.
async fn ensure_rights(cluster: &Cluster, table: &[(&str, &str, bool)]) -> Result<()> {
    for (user, request, allowed) in table {
        let ask: Vec<_> = ["auth", "can-i", "--as", user].into_iter().chain(request.split(' ')).collect();
        // kubectl fails in order to say no.
        let answer = cluster.kubectl(&ask).await.unwrap_or_else(|error| error.to_string());
        let wanted = if *allowed { "yes" } else { "no" };
        ensure!(
            answer.trim_end().ends_with(wanted) && !answer.contains("Warning"),
            "{user}, {request}: {answer}"
        );
    }
    Ok(())
}

const RESTRICTED: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: marline-system, labels: {pod-security.kubernetes.io/warn: restricted}}
";

/// Stands in for Cozystack's own, which gathers rules by the same label.
const COZYSTACK_ROLE: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tenant-admin}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {rbac.cozystack.io/aggregate-to-tenant-admin: 'true'}}]
";

pub async fn pods_are_restricted_and_tenants_get_only_their_own() -> Result<()> {
    let cluster = Cluster::builder().without_crds().controller_manager().start().await?;
    cluster.apply(&[RESTRICTED, COZYSTACK_ROLE].join("---")).await?;
    install(&cluster, "config/default").await?;
    eventually("the fleet is accepted", || install(&cluster, "config/envoy")).await?;

    for role in ["view", "edit", "admin", "tenant-admin"] {
        cluster.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await?;
        let writes = role != "view";
        let table = [
            (role, "list vpcpeerings", true),
            (role, "list listenersets", true),
            (role, "create vpcpeerings", writes),
            (role, "delete listenersets", writes),
            (role, "create listenersets -n=kube-system", false),
            (role, "patch listenersets --subresource=status", false),
            (role, "update vpcpeerings --subresource=status", false),
            (role, "create envoyfleets", false),
            (role, "create envoyprofiles", false),
        ];
        eventually("the roles are aggregated", || ensure_rights(&cluster, &table)).await?;
    }
    Ok(())
}

pub async fn peering_only_reads_no_tenants_secret() -> Result<()> {
    let cluster = Cluster::builder().without_crds().start().await?;
    install(&cluster, "config/peering-only").await?;
    let table = [
        (OPERATOR, "watch vpcpeerings", true),
        (OPERATOR, "get secrets", false),
        (OPERATOR, "list secrets", false),
        (OPERATOR, "patch services", false),
        (OPERATOR, "list envoyprofiles", false),
    ];
    eventually("the roles are bound", || ensure_rights(&cluster, &table)).await?;
    let args =
        cluster.kubectl(&["get", "-n=marline-system", "deployment/marline", "-o=jsonpath={..args}"]).await?;
    ensure!(args == r#"["run","--controllers=peering"]"#, "the arguments are {args}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manifests_name_this_version() {
        for file in ["operator/deployment.yaml", "envoy/deployment.yaml", "argocd/operator.yaml"] {
            let text = std::fs::read_to_string(repo("config").join(file)).unwrap();
            let current = text.matches(concat!("marline:", env!("CARGO_PKG_VERSION"))).count();
            assert!(
                current > 0 && current == text.matches("marline:").count(),
                "config/{file} names another"
            );
        }
    }
}
