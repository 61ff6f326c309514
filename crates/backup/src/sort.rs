//! Sorts any number of rows in bounded memory, by an external merge sort, and drops repeats.
//!
//! The runs are in a file with no name, so the system deletes it however the process ends.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many bytes of rows are held before they are written as a run.
const BUFFER_BYTES: usize = 4 << 20;
/// About what the buffer needs for a row, besides its bytes.
const ROW_OVERHEAD_BYTES: usize = 96;
/// The most runs that are merged at once.
const FAN_IN: usize = 64;

/// A key and a value.
pub type Row = (Vec<u8>, Vec<u8>);

type Source = Box<dyn Iterator<Item = io::Result<Row>> + Send>;

pub struct Sorter {
    dir: PathBuf,
    limit_bytes: usize,
    buffer: BTreeMap<Vec<u8>, Vec<u8>>,
    buffer_bytes: usize,
    runs: Runs,
}

impl Sorter {
    /// A sorter that keeps its runs in `dir`.
    pub fn new(dir: &Path) -> io::Result<Sorter> {
        let (dir, runs, buffer) = (dir.to_owned(), Runs::new(dir)?, BTreeMap::new());
        Ok(Sorter { dir, limit_bytes: BUFFER_BYTES, buffer, buffer_bytes: 0, runs })
    }

    /// Adds a row. Of those with one key, the first is kept. It merges nothing, so no call is long.
    pub fn add(&mut self, key: Vec<u8>, value: Vec<u8>) -> io::Result<()> {
        self.buffer_bytes += key.len() + value.len() + ROW_OVERHEAD_BYTES;
        self.buffer.entry(key).or_insert(value);
        if self.buffer_bytes >= self.limit_bytes {
            self.buffer_bytes = 0;
            self.runs.push(std::mem::take(&mut self.buffer).into_iter().map(Ok))?;
        }
        Ok(())
    }

    /// Gives the rows in order of key.
    pub fn finish(self) -> io::Result<impl Iterator<Item = io::Result<Row>>> {
        let mut runs = self.runs;
        runs.push(self.buffer.into_iter().map(Ok))?;
        while runs.ranges.len() > FAN_IN {
            let mut longer = Runs::new(&self.dir)?;
            for group in runs.ranges.chunks(FAN_IN) {
                longer.push(runs.merge(group)?)?;
            }
            runs = longer;
        }
        runs.merge(&runs.ranges)
    }
}

/// Sorted runs, one after another in one file. None is pushed once any has been read.
struct Runs {
    file: Arc<File>,
    ranges: Vec<Range<u64>>,
}

impl Runs {
    fn new(dir: &Path) -> io::Result<Runs> {
        Ok(Runs { file: tempfile::tempfile_in(dir)?.into(), ranges: Vec::new() })
    }

    fn push(&mut self, rows: impl Iterator<Item = io::Result<Row>>) -> io::Result<()> {
        let mut out = BufWriter::new(&*self.file);
        let start = out.stream_position()?;
        for row in rows {
            let (key, value) = row?;
            for part in [key, value] {
                out.write_all(&(part.len() as u64).to_le_bytes())?;
                out.write_all(&part)?;
            }
        }
        out.flush()?;
        self.ranges.push(start..out.stream_position()?);
        Ok(())
    }

    fn merge(&self, ranges: &[Range<u64>]) -> io::Result<Merge> {
        let source = |range: &Range<u64>| -> Source {
            let mut input = BufReader::new(Run { file: self.file.clone(), left: range.clone() });
            Box::new(std::iter::from_fn(move || read_row(&mut input).transpose()))
        };
        Merge::of(ranges.iter().map(source).collect())
    }
}

/// Reads one run. It seeks each time, because the other runs share the file.
struct Run {
    file: Arc<File>,
    left: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.left.start))?;
        let count = file.take(self.left.end - self.left.start).read(buffer)?;
        self.left.start += count as u64;
        Ok(count)
    }
}

fn read_row(input: &mut impl BufRead) -> io::Result<Option<Row>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut part = || {
        let mut size = [0; 8];
        input.read_exact(&mut size)?;
        let mut bytes = vec![0; u64::from_le_bytes(size) as usize];
        input.read_exact(&mut bytes).map(|()| bytes)
    };
    Ok(Some((part()?, part()?)))
}

/// The rows of sorted sources, in order. For a key that several have, the earliest source wins.
struct Merge {
    sources: Vec<Source>,
    /// The next row of each source that has one, with the source's index.
    next: BTreeMap<Vec<u8>, (usize, Vec<u8>)>,
}

impl Merge {
    fn of(sources: Vec<Source>) -> io::Result<Merge> {
        let mut merge = Merge { sources, next: BTreeMap::new() };
        (0..merge.sources.len()).try_for_each(|index| merge.advance(index))?;
        Ok(merge)
    }

    fn advance(&mut self, mut index: usize) -> io::Result<()> {
        while let Some((key, value)) = self.sources[index].next().transpose()? {
            match self.next.entry(key) {
                Entry::Vacant(entry) => {
                    entry.insert((index, value));
                    break;
                }
                // The source that loses its row is the one to read on.
                Entry::Occupied(mut entry) if index < entry.get().0 => {
                    index = entry.insert((index, value)).0;
                }
                Entry::Occupied(_) => {}
            }
        }
        Ok(())
    }
}

impl Iterator for Merge {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<io::Result<Row>> {
        let (key, (index, value)) = self.next.pop_first()?;
        Some(self.advance(index).map(|()| (key, value)))
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::Rng;

    use super::*;

    #[test]
    fn rows_come_out_in_order_and_once_through_any_number_of_merges() {
        let dir = tempfile::tempdir().unwrap();
        for (count, limit_bytes) in [(0, 1), (63, 1), (64, 1), (4200, 1), (3000, 100_000)] {
            let mut sorter = Sorter { limit_bytes, ..Sorter::new(dir.path()).unwrap() };
            let (mut rng, mut expected) = (Rng::new(count.into()), BTreeMap::new());
            for n in 0..count {
                let key = rng.below(count).to_string().into_bytes();
                let value = n.to_string().repeat(n as usize % 3).into_bytes();
                expected.entry(key.clone()).or_insert(value.clone());
                sorter.add(key, value).unwrap();
                assert!(sorter.buffer.len() * ROW_OVERHEAD_BYTES < limit_bytes);
            }
            let sorted = Vec::from_iter(sorter.finish().unwrap().map(Result::unwrap));
            assert!(sorted == Vec::from_iter(expected));
        }
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
    }
}
