/// A setting's value from somewhere other than the command line.
pub(super) struct Supplied {
    /// The flag's id, as in `admin_listen`.
    pub(super) key: String,
    pub(super) value: String,
    /// Where the user wrote it, for messages.
    pub(super) origin: String,
}
