//! Making processes.

use super::relations::{Kind, Peer};
use super::{MonitorOptions, Priority, Runnable, Settings, Signals, Tie, table};
use crate::code::Mfa;
use crate::trace::{SpawnRequest, Watch};
use crate::{Body, Context, Node, Stored, Subnode};
use purlin_term::{Atom, Error, Pid, Reference, Result, Term};
use std::sync::Arc;

const SPAWN_REDUCTIONS: usize = 20;

#[derive(Clone, Copy, Default)]
pub struct SpawnOptions<'p> {
    pub link: bool,
    /// Whether the exit message that the link gives the parent is a priority message.
    pub link_has_priority: bool,
    /// The reference comes from `MonitorOptions::reference`.
    pub monitor: Option<(Reference, MonitorOptions<'p>)>,
    pub priority: Priority,
    /// As for `Process::bind`.
    pub scheduler: u16,
    pub settings: Option<Settings>,
    /// The node halts if a system process ends.
    pub is_system: bool,
    pub request: Option<&'p SpawnRequest<'p>>,
}

impl Node {
    /// Starts a system process that has no parent. The node's first process is `Pid(0)`.
    pub fn spawn_system(&'static self, module: Atom, function: Atom, arguments: Term) -> Result<Pid> {
        let options = SpawnOptions { is_system: true, ..SpawnOptions::default() };
        let (pid, child) =
            self.create(&self.root, Pid(0), (module, function, arguments), &options, |_, _| true)?;
        self.schedule_woken(child);
        Ok(pid)
    }

    /// Starts a process for a parent on another node. It gets no link or monitor but those that `tie` keeps.
    pub fn spawn_for_remote(
        &'static self,
        (module, function, arguments): (Atom, Atom, Term),
        options: &SpawnOptions,
        [parent, group_leader]: [Term; 2],
        tie: Option<Arc<dyn Tie>>,
    ) -> Result<Pid> {
        let adopt = |_, child: &mut Signals| {
            child.group_leader = Stored::new(group_leader);
            child.rare().remote_parent = Some(Stored::new(parent));
            tie.into_iter().for_each(|tie| child.add_tie(tie));
            true
        };
        let (pid, child) = self.create(&self.root, Pid(0), (module, function, arguments), options, adopt)?;
        self.trace_remote_spawn(pid, parent, (module, function, arguments), options);
        self.schedule_woken(child);
        Ok(pid)
    }

    /// `adopt` completes the child's signals before it comes alive, or refuses it.
    #[inline]
    fn create(
        &'static self,
        subnode: &'static Subnode,
        least: Pid,
        (module, function, arguments): (Atom, Atom, Term),
        options: &SpawnOptions,
        adopt: impl FnOnce(Pid, &mut Signals) -> bool,
    ) -> Result<(Pid, Option<Runnable>)> {
        let arity = arguments.as_list().ok_or(Error::Badarg)?.len().try_into().unwrap_or(u8::MAX);
        let body = Body::new(module, function, arguments)?;
        let (pid, process) = self.processes.claim(subnode, least)?;
        let mut signals = Signals::of(pid.into());
        signals.initial_call = Mfa { module, function, arity };
        signals.is_system = options.is_system;
        if let Some(settings) = options.settings.or_else(|| self.changed_defaults()) {
            body.follow(&settings);
            signals.rare().settings = settings;
        }
        if !adopt(pid, &mut signals) {
            self.processes.release(pid);
            table::recycle(process);
            return Ok((pid, None));
        }
        process.set_priority(options.priority);
        process.bind(options.scheduler);
        let mut locked = process.lock();
        *locked = signals;
        Ok((pid, Some(process.occupy(pid, subnode, body))))
    }
}

impl Context {
    /// Starts a child of the running process. `announce` is called before the child can run.
    #[inline]
    pub fn spawn(
        &self,
        module: Atom,
        function: Atom,
        arguments: Term,
        options: &SpawnOptions,
        announce: impl FnOnce(Pid),
    ) -> Result<Pid> {
        let (node, parent) = (self.node(), self.pid());
        let adopt = |pid: Pid, child: &mut Signals| {
            let Some(mut own) = self.own_signals() else { return false };
            child.parent = parent.into();
            if !options.is_system {
                child.group_leader = own.group_leader.clone();
            }
            if options.link {
                own.relations.add(Kind::Link, Peer::from(pid).pack(), 0);
                child.relations.add(Kind::Link, Peer::from(parent).pack(), 0);
            }
            if options.link_has_priority {
                own.rare().priority_links.insert(Peer::from(pid).pack());
                self.accept_priority_messages();
            }
            if let Some((reference, monitor)) = options.monitor {
                if monitor.has_priority {
                    self.accept_priority_messages();
                }
                own.add_monitor(reference.number(), Peer::from(pid).into(), monitor);
                child.relations.add(Kind::Watcher, reference.number(), parent.0);
            }
            true
        };
        let newest_child = &self.body().newest_child;
        let least = newest_child.get().max(parent);
        let (pid, child) =
            node.create(self.subnode(), least, (module, function, arguments), options, adopt)?;
        newest_child.set(pid);
        if self.process().is_watched(Watch::LIFE) {
            self.trace_spawn(pid, (module, function, arguments), options);
        }
        announce(pid);
        node.schedule_woken(child);
        self.charge(SPAWN_REDUCTIONS);
        Ok(pid)
    }
}
