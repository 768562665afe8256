//! The atoms that stand for numbers of the OS.

use purlin_term::{Atom, Heap, Term};

pub struct Names(pub &'static [(&'static str, i32)]);

impl Names {
    /// The number for one of the atoms, or an integer as it is.
    pub fn number(&self, term: Term) -> Option<i32> {
        match term.atom_name() {
            Some(name) => self.0.iter().find(|entry| entry.0 == name).map(|entry| entry.1),
            None => term.decode().ok(),
        }
    }

    /// The atom for a number, or else the number.
    pub fn term<'p>(&self, number: i32) -> Term<'p> {
        let entry = self.0.iter().find(|entry| entry.1 == number);
        entry.map_or(Term::small(number.into()), |entry| Atom::builtin(entry.0).into())
    }

    /// The atoms of the bits that are set.
    pub fn flags<'p>(&self, heap: &'p Heap, bits: i32) -> Term<'p> {
        heap.list(self.0.iter().filter(|entry| bits & entry.1 != 0).map(|entry| Atom::builtin(entry.0)))
    }

    pub fn pairs<'p>(&self, heap: &'p Heap) -> Term<'p> {
        heap.list(self.0.iter().map(|&(name, number)| (Atom::builtin(name), number)))
    }
}

macro_rules! names {
    ($($table:ident { $($name:literal $constant:ident)* })*) => {
        $(pub const $table: Names = Names(&[$(($name, libc::$constant as i32)),*]);)*
    };
}

names! {
    FAMILIES { "inet" AF_INET  "inet6" AF_INET6  "local" AF_UNIX  "unspec" AF_UNSPEC  "packet" AF_PACKET }
    KINDS { "stream" SOCK_STREAM  "dgram" SOCK_DGRAM  "raw" SOCK_RAW  "seqpacket" SOCK_SEQPACKET  "rdm" SOCK_RDM }
    LEVELS { "socket" SOL_SOCKET }
    SHUTDOWNS { "read" SHUT_RD  "write" SHUT_WR  "read_write" SHUT_RDWR }
    PROTOCOLS {
        "ip" IPPROTO_IP  "icmp" IPPROTO_ICMP  "igmp" IPPROTO_IGMP  "tcp" IPPROTO_TCP  "udp" IPPROTO_UDP
        "ipv6" IPPROTO_IPV6  "sctp" IPPROTO_SCTP
    }
    MESSAGE_FLAGS {
        "cmsg_cloexec" MSG_CMSG_CLOEXEC  "confirm" MSG_CONFIRM  "ctrunc" MSG_CTRUNC  "dontroute" MSG_DONTROUTE
        "eor" MSG_EOR  "errqueue" MSG_ERRQUEUE  "more" MSG_MORE  "nosignal" MSG_NOSIGNAL  "oob" MSG_OOB
        "peek" MSG_PEEK  "trunc" MSG_TRUNC
    }
    INTERFACE_FLAGS {
        "up" IFF_UP  "broadcast" IFF_BROADCAST  "debug" IFF_DEBUG  "loopback" IFF_LOOPBACK
        "pointopoint" IFF_POINTOPOINT  "notrailers" IFF_NOTRAILERS  "running" IFF_RUNNING  "noarp" IFF_NOARP
        "promisc" IFF_PROMISC  "allmulti" IFF_ALLMULTI  "master" IFF_MASTER  "slave" IFF_SLAVE
        "multicast" IFF_MULTICAST  "portsel" IFF_PORTSEL  "automedia" IFF_AUTOMEDIA  "dynamic" IFF_DYNAMIC
    }
    HARDWARE_KINDS {
        "netrom" ARPHRD_NETROM  "ether" ARPHRD_ETHER  "ppp" ARPHRD_PPP  "tunnel" ARPHRD_TUNNEL
        "tunnel6" ARPHRD_TUNNEL6  "loopback" ARPHRD_LOOPBACK  "infiniband" ARPHRD_INFINIBAND
        "none" ARPHRD_NONE  "void" ARPHRD_VOID
    }
    PACKET_KINDS {
        "host" PACKET_HOST  "broadcast" PACKET_BROADCAST  "multicast" PACKET_MULTICAST
        "otherhost" PACKET_OTHERHOST  "outgoing" PACKET_OUTGOING  "loopback" PACKET_LOOPBACK
    }
    SERVICE_TYPES {
        "lowdelay" IPTOS_LOWDELAY  "throughput" IPTOS_THROUGHPUT  "reliability" IPTOS_RELIABILITY
        "mincost" IPTOS_MINCOST
    }
    MTU_DISCOVERY { "dont" IP_PMTUDISC_DONT  "want" IP_PMTUDISC_WANT  "do" IP_PMTUDISC_DO  "probe" IP_PMTUDISC_PROBE }
    NAME_FLAGS {
        "namereqd" NI_NAMEREQD  "dgram" NI_DGRAM  "nofqdn" NI_NOFQDN  "numerichost" NI_NUMERICHOST
        "numericserv" NI_NUMERICSERV  "idn" NI_IDN
    }
    RESOLVER_ERRORS {
        "eagain" EAI_AGAIN  "ebadflags" EAI_BADFLAGS  "efail" EAI_FAIL  "efamily" EAI_FAMILY  "emem" EAI_MEMORY
        "enodata" EAI_NODATA  "enoname" EAI_NONAME  "eoverflow" EAI_OVERFLOW  "eservice" EAI_SERVICE
        "esocktype" EAI_SOCKTYPE  "esystem" EAI_SYSTEM
    }
}
