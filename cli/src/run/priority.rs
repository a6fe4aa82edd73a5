//! The flags of the priority controller.

use std::num::NonZeroU32;

use clap::builder::BoolishValueParser;
use marline_api::{DnsLabel, ObjectName};
use marline_kit::{Key, lanes::Discipline};
use marline_priority::{RateSteps, Settings, SliceSettings};

// Those that a policy's status depends on.
#[derive(clap::Args)]
#[command(next_help_heading = "Priority")]
pub struct PlanFlags {
    /// Cilium's ConfigMap, which says whether slices are on
    #[arg(
        long,
        env = "MARLINE_CILIUM_CONFIG",
        default_value = "kube-system/cilium-config",
        value_name = "NAMESPACE/NAME",
        value_parser = config_map
    )]
    pub cilium_config: Key,

    /// Experimental: write CiliumEndpointSlices in cilium-operator's place; read docs/slice-writer.md first
    #[arg(long, env = "MARLINE_WRITE_ENDPOINT_SLICES", value_parser = BoolishValueParser::new())]
    pub write_endpoint_slices: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Priority")]
#[group(id = "priority")]
pub struct Flags {
    #[command(flatten)]
    pub plan: PlanFlags,

    /// Slice writes a second and their burst, in steps by the number of nodes [default: Cilium's own setting]
    #[arg(long, env = "MARLINE_CES_RATE_LIMITS", value_name = "JSON")]
    ces_rate_limits: Option<RateSteps>,

    /// While both lanes wait, give standard namespaces one write in this many; 0 is strict priority
    #[arg(long, env = "MARLINE_CES_STANDARD_EVERY", default_value = "10", value_name = "WRITES", value_parser = floor)]
    ces_standard_every: Discipline,

    /// Write slices first in, first out, whatever their namespace: a baseline for measurements
    #[arg(long, env = "MARLINE_CES_SINGLE_QUEUE", value_parser = BoolishValueParser::new())]
    ces_single_queue: bool,
}

impl Flags {
    pub fn settings(&self) -> Settings {
        let discipline =
            if self.ces_single_queue { Discipline::SingleQueue } else { self.ces_standard_every };
        let slices = SliceSettings { rates: self.ces_rate_limits.clone(), discipline };
        Settings {
            cilium_config: self.plan.cilium_config.clone(),
            slices: self.plan.write_endpoint_slices.then_some(slices),
        }
    }
}

fn config_map(text: &str) -> Result<Key, String> {
    let (namespace, name) =
        text.split_once('/').ok_or("write NAMESPACE/NAME, such as kube-system/cilium-config")?;
    let namespace = namespace.parse::<DnsLabel>().map_err(|error| error.to_string())?;
    let name = name.parse::<ObjectName>().map_err(|error| error.to_string())?;
    Ok(Key::namespaced(&namespace, &name))
}

fn floor(text: &str) -> Result<Discipline, &'static str> {
    match text.parse() {
        Ok(1) => {
            Err("1 would give standard namespaces every write; write 2 or more, or 0 for strict priority")
        }
        Ok(writes) => Ok(NonZeroU32::new(writes).map_or(Discipline::Strict, Discipline::StandardEvery)),
        Err(_) => Err("write a whole number such as 10, or 0 for strict priority"),
    }
}
