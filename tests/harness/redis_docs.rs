//! What the docs tell an operator to type, so that tests type the same.

/// The fenced block of a page under `docs/` that has `marker` in it.
pub fn documented_block(page: &str, marker: &str) -> String {
    let path = format!("{}/../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let block = page.split("```").skip(1).step_by(2).find(|block| block.contains(marker));
    block.and_then(|block| block.split_once('\n')).expect("no block has the marker").1.to_owned()
}

/// The words of the documented `ACL SETUSER` command for `user`, whose password is `PASSWORD`.
pub(crate) fn documented_acl(user: &str) -> Vec<String> {
    let block = documented_block("redis.md", &format!("ACL SETUSER {user} "));
    block.split_whitespace().map(String::from).collect()
}
