use zoneweave_schema::GameSchema;

use crate::File;

pub fn generate(_: &GameSchema) -> Vec<File> {
    todo!()
}
