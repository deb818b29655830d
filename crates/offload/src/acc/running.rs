//! A directive in the terms that the runtime takes.

use fortlift_abi::acc::{Action, Construct, device_kind, flag};

use super::{DataAction, DataItem, Directive, Kind};

impl DataAction {
    /// `None` if a clause of this kind maps nothing.
    pub fn at_run_time(self) -> Option<Action> {
        Some(match self {
            Self::Copy => Action::Copy,
            Self::CopyIn => Action::CopyIn,
            Self::CopyOut => Action::CopyOut,
            Self::Create | Self::DeviceResident => Action::Create,
            Self::NoCreate => Action::NoCreate,
            Self::Present => Action::Present,
            Self::Attach => Action::Attach,
            Self::Detach => Action::Detach,
            Self::Delete => Action::Delete,
            Self::UpdateHost => Action::UpdateHost,
            Self::UpdateDevice => Action::UpdateDevice,
            Self::DevicePointer | Self::Link | Self::UseDevice | Self::Cache => return None,
        })
    }
}

impl Kind {
    /// `None` if it opens no region of the runtime's.
    pub fn construct(self) -> Option<Construct> {
        Some(match self {
            Kind::Compute(_) | Kind::Combined(_) => Construct::Compute,
            Kind::Data | Kind::Declare => Construct::Data,
            Kind::EnterData => Construct::EnterData,
            Kind::ExitData => Construct::ExitData,
            Kind::Update => Construct::Update,
            Kind::HostData => Construct::HostData,
            Kind::Wait => Construct::Wait,
            _ => return None,
        })
    }
}

fn device_kind_named(name: &str) -> Option<i64> {
    Some(match name {
        "nvidia" | "acc_device_nvidia" | "tesla" | "gpu" => device_kind::NVIDIA,
        "host" | "acc_device_host" => device_kind::HOST,
        "multicore" => device_kind::MULTICORE,
        "default" | "acc_device_default" => device_kind::DEFAULT,
        "*" => device_kind::CURRENT,
        _ => return None,
    })
}

impl<E> Directive<E> {
    /// Bits of [`flag`].
    pub fn flags_of(&self, data: &DataItem<E>) -> i64 {
        let flags = [
            (data.zero, flag::ZERO),
            (data.implicit, flag::IMPLICIT),
            (data.is_estimate, flag::ESTIMATE),
            (self.finalize, flag::FINALIZE),
            (self.if_present, flag::IF_PRESENT),
        ];
        flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, bit)| bit).sum()
    }

    /// What `init`, `set` or `shutdown` acts on, in the order to act. The error is a type that cannot be set.
    pub fn device_kinds(&self) -> Result<Vec<i64>, &str> {
        // The first of a list is the one that stays current.
        let kinds: Vec<_> = self.device_types.iter().rev().filter_map(|name| device_kind_named(name)).collect();
        match &self.device_types[..] {
            [] if self.kind != Kind::Set || self.device_num.is_some() => Ok(vec![device_kind::CURRENT]),
            [name, ..] if kinds.is_empty() && self.kind == Kind::Set => Err(name),
            _ => Ok(kinds),
        }
    }
}
