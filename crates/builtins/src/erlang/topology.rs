//! The machine's processors, as Linux or the user describes them. Nothing is scheduled by this.

use super::c_library;
use super::options::Options;
use parking_lot::Mutex;
use purlin_runtime::{Context, Node};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::fs;
use std::path::Path;

const NODE: usize = 0;
const PROCESSOR: usize = 1;
/// A NUMA node inside a processor.
const INNER_NODE: usize = 2;
const CORE: usize = 3;
const THREAD: usize = 4;
const LOGICAL: usize = 5;

/// Each logical processor's place, in order: the fields of `erlang`'s `cpu` record, with -1 for none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology(Vec<[i32; 6]>);

/// What `system_info(update_cpu_info)` reads again.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Machine {
    pub configured: i64,
    pub online: i64,
    pub available: Option<u32>,
    /// The processors' worth of time that the node's control group may use.
    pub quota: Option<u32>,
    topology: Option<Topology>,
}

#[derive(Default)]
struct Known {
    machine: Mutex<Option<Machine>>,
    /// What `system_flag` has put in place of the flag's.
    defined: Mutex<Option<Option<Topology>>>,
}

fn number_in(path: impl AsRef<Path>) -> Option<i32> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// Numbers and ranges, as in `0-3,8`. A range may fall.
fn id_list(text: &str) -> Option<Vec<i32>> {
    let mut ids = Vec::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (i32::from(first.parse::<u16>().ok()?), i32::from(last.parse::<u16>().ok()?));
        ids.extend((0..=(last - first).abs()).map(|step| first + step * (last - first).signum()));
    }
    Some(ids)
}

/// One part of `+sct`, such as `L0-3c0-3p0`.
fn parse_part(text: &str) -> Option<Vec<[i32; 6]>> {
    let letters = text.matches(char::is_alphabetic).collect::<String>().to_ascii_lowercase();
    let lists =
        text.strip_prefix('L')?.split(char::is_alphabetic).map(id_list).collect::<Option<Vec<_>>>()?;
    let mut order = if letters.ends_with("np") { "ltcnp" } else { "ltcpn" }.chars();
    let mut cpus = vec![[-1, 0, -1, 0, 0, 0]; lists[0].len()];
    for (letter, ids) in letters.chars().zip(&lists) {
        let field = match order.find(|&known| known == letter)? {
            'l' => LOGICAL,
            't' => THREAD,
            'c' => CORE,
            'p' => PROCESSOR,
            _ if letters.ends_with("np") => INNER_NODE,
            _ => NODE,
        };
        (ids.len() == 1 || ids.len() == cpus.len()).then_some(())?;
        cpus.iter_mut().zip(ids.iter().cycle()).for_each(|(cpu, &id)| cpu[field] = id);
    }
    Some(cpus)
}

impl Topology {
    /// Reads the value of `+sct`.
    pub fn parse(text: &str) -> Option<Topology> {
        Topology::new(text.split(':').map(parse_part).collect::<Option<Vec<_>>>()?.concat())
    }

    /// Nothing if two logical processors have one number or one place, or only some are in a NUMA node.
    fn new(mut cpus: Vec<[i32; 6]>) -> Option<Topology> {
        let numa_node = |cpu: &[i32; 6]| cpu[NODE].max(cpu[INNER_NODE]);
        cpus.sort_by_key(|cpu| cpu[LOGICAL]);
        let has_twins = cpus.windows(2).any(|pair| pair[0][LOGICAL] == pair[1][LOGICAL]);
        cpus.sort_by_key(|cpu| (numa_node(cpu), *cpu));
        let is_crowded = cpus.windows(2).any(|pair| pair[0][..LOGICAL] == pair[1][..LOGICAL]);
        let is_mixed = numa_node(cpus.first()?) < 0 && numa_node(cpus.last()?) >= 0;
        (!has_twins && !is_crowded && !is_mixed).then_some(Topology(cpus))
    }

    fn detect() -> Option<Topology> {
        let root = Path::new("/sys/devices/system/cpu");
        let describe = |logical: i32| {
            let folder = root.join(format!("cpu{logical}"));
            let mut names =
                fs::read_dir(&folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            let node = names.find_map(|name| name.strip_prefix("node")?.parse().ok()).unwrap_or(-1);
            let siblings =
                id_list(fs::read_to_string(folder.join("topology/thread_siblings_list")).ok()?.trim())?;
            let thread = siblings.iter().position(|&sibling| sibling == logical)? as i32;
            let processor = number_in(folder.join("topology/physical_package_id"))?;
            Some([node, processor, -1, number_in(folder.join("topology/core_id"))?, thread, logical])
        };
        let online = id_list(fs::read_to_string(root.join("online")).ok()?.trim())?;
        let mut cpus = online.into_iter().map(describe).collect::<Option<Vec<_>>>()?;
        let places: Vec<_> = cpus.iter().map(|cpu| (cpu[PROCESSOR], cpu[NODE])).collect();
        for cpu in &mut cpus {
            if places.iter().any(|&(processor, node)| processor == cpu[PROCESSOR] && node != cpu[NODE]) {
                cpu.swap(NODE, INNER_NODE);
            }
        }
        Topology::new(cpus)
    }

    fn term<'p>(&self, cx: &'p Context) -> Term<'p> {
        let record = |cpu: &[i32; 6]| {
            cx.draft_tuple_from(&[&[atom!(cpu).into()], &cpu.map(|id| Term::small(id.into()))]).finish()
        };
        cx.list(self.0.iter().map(record))
    }

    fn decode(list: Term) -> Option<Topology> {
        let cpu = |record: Term| {
            let [_, ids @ ..] = record.as_array::<7>()?;
            let ids = ids.iter().map(|id| id.decode().ok().filter(|id| (-1..=0xFFFF).contains(id)));
            ids.collect::<Option<Vec<i32>>>()?.try_into().ok()
        };
        Topology::new(list.as_list()?.iter().map(cpu).collect::<Option<_>>()?)
    }
}

/// The limit of the root of either version of control groups, which in a container is the container's.
fn quota() -> Option<u32> {
    let second_version = || {
        let text = fs::read_to_string("/sys/fs/cgroup/cpu.max").ok()?;
        let (quota, period) = text.trim().split_once(' ')?;
        Some((quota.parse().ok()?, period.parse().ok()?))
    };
    let first_version = || {
        number_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")
            .zip(number_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us"))
    };
    let (quota, period): (i32, i32) = second_version().or_else(first_version)?;
    Some(u32::try_from(quota).ok()?.checked_div(period.try_into().ok()?)?.max(1))
}

impl Machine {
    fn read(node: &Node) -> Machine {
        let (configured, online) = c_library::processors();
        let available =
            rustix::thread::sched_getaffinity(Some(rustix::process::getpid())).ok().map(|set| set.count());
        let topology = Options::of(node).detects_topology.then(Topology::detect).flatten();
        Machine { configured, online, available, quota: quota(), topology }
    }

    pub(super) fn of(node: &Node) -> Machine {
        node.state::<Known>().machine.lock().get_or_insert_with(|| Machine::read(node)).clone()
    }

    /// Returns whether anything has changed.
    pub(super) fn update(node: &Node) -> bool {
        let now = Machine::read(node);
        node.state::<Known>().machine.lock().replace(now.clone()).is_some_and(|before| before != now)
    }
}

/// The `defined`, `detected` or `used` topology, as records or `undefined`.
pub(super) fn records(cx: &Context, which: Atom) -> Result<Term<'_>> {
    let node = cx.node();
    let defined =
        || node.state::<Known>().defined.lock().clone().unwrap_or_else(|| Options::of(node).topology.clone());
    let topology = match which.name() {
        "defined" => defined(),
        "detected" => Machine::of(node).topology,
        "used" => defined().or_else(|| Machine::of(node).topology),
        _ => return Err(Error::Badarg),
    };
    Ok(topology.map_or(Term::UNDEFINED, |topology| topology.term(cx)))
}

/// Takes records or `undefined`, and returns those that were used.
pub(super) fn define<'p>(cx: &'p Context, new: Term) -> Result<Term<'p>> {
    let topology =
        if new == Atom::UNDEFINED { None } else { Some(Topology::decode(new).ok_or(Error::Badarg)?) };
    let former = records(cx, atom!(used))?;
    *cx.node().state::<Known>().defined.lock() = Some(topology);
    Ok(former)
}
