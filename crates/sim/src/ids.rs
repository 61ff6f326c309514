//! The handles by which a test names processes, clients and admin calls. Each is an index.

/// Names a node or a gateway. One that is started in another's place has a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessId(pub(crate) usize);

impl ProcessId {
    /// A simulated process's address is its id in decimal.
    pub(crate) fn to_address(self) -> String {
        self.0.to_string()
    }

    pub(crate) fn from_address(address: &str) -> ProcessId {
        ProcessId(address.parse().expect("a simulated address"))
    }
}

/// Names one of a test's clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(pub(crate) usize);

/// Names one call of the admin API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackendCall(pub(crate) usize);

/// One of the builds of the game that a simulation has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildId(pub(crate) usize);
