"""Real programs. Each function runs one once, on the given VM and in an empty folder."""

import hashlib
import json
import re
import shutil
import ssl
import urllib.request
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from measuring import Failure, Missing, Sample, Vm, excerpt, free_port

HERE = Path(__file__).resolve().parent
MIX_PROJECT = """defmodule Project do
  use Mix.Project
  def project, do: [app: :project, version: "1.0.0"]
end
"""
ELIXIR_TESTS = ["access", "base", "bitwise", "integer", "keyword", "list", "map_set", "option_parser", "stream",
                "string_io", "tuple", "version"]
ORDER = json.dumps({
    "customer": {"id": 4711, "name": "Åsa Lindström", "country": "SE"},
    "items": [{"sku": f"item-{n}", "quantity": n % 3 + 1, "cents": 199 * n, "tags": ["new", "sale"]} for n in range(10)],
})


def program(name: str) -> Path:
    if not (path := shutil.which(name)):
        raise Missing(f"{name} on PATH")
    return Path(path)


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(parts)).hexdigest()[:16]


@dataclass
class Suite:
    """What the benchmarks share. Each part is found or built when the first of them asks for it."""

    reference: Vm
    folder: Path
    scale: int
    elixir_source: Path | None

    @property
    def code_path(self) -> list:
        return ["-pa", self.folder / "ebin"]

    @cached_property
    def otp(self) -> Path:
        return Path(self.reference.evaluate("io:put_chars(code:root_dir())", self.folder))

    @cached_property
    def elixir_code_path(self) -> list:
        """Elixir's library and `elixir/`, with protocols consolidated as in a release."""
        build = self.folder / "elixir"
        self.reference.run([program("mix"), "compile", "--warnings-as-errors"], HERE / "elixir",
                           MIX_ENV="prod", MIX_BUILD_PATH=str(build))
        _, library = self.reference.run([program("elixir"), "-e", "IO.write(:code.lib_dir(:elixir))"], self.folder)
        return ["-pa", *build.glob("lib/*/consolidated"), *build.glob("lib/*/ebin"), "-pz", f"{library}/ebin"]

    def elixir_tree(self, path: str) -> Path:
        if not self.elixir_source:
            raise Missing("--elixir-source")
        return self.elixir_source / path

    def share(self, *patterns: str) -> list[Path]:
        """An even sample of OTP's files: as many percent of them as the scale says."""
        files = [file for pattern in patterns for file in sorted(self.otp.glob(f"lib/{pattern}"))]
        if not files:
            raise Missing(f"lib/{patterns[0]} in the reference")
        return [file for n, file in enumerate(files) if n * self.scale % 100 < self.scale]


def erlc_stdlib(suite: Suite, vm: Vm, cwd: Path) -> Sample:
    includes = [f"-I{path}" for app in ("stdlib", "kernel") for path in suite.otp.glob(f"lib/{app}-*/include")]
    sample, _ = vm.run([suite.otp / "bin/erlc", "+deterministic", *includes, *suite.share("stdlib-*/src/*.erl")], cwd)
    sample.result = code_digest(suite, cwd)
    return sample


def code_digest(suite: Suite, folder: Path) -> str:
    return digest([suite.reference.evaluate("""
        [_ | _] = Files = filelib:wildcard("*.beam"),
        [io:write(beam_lib:chunks(File, ["Code", "AtU8", "ImpT", "ExpT"])) || File <- Files]""", folder).encode()])


def dialyzer_plt(suite: Suite, vm: Vm, cwd: Path) -> Sample:
    modules = suite.share("erts-*/ebin/*.beam", "kernel-*/ebin/*.beam", "stdlib-*/ebin/*.beam")
    options = ["--build_plt", "-Wno_unknown", "--output_plt", "otp.plt"]
    sample, _ = vm.run([suite.otp / "bin/dialyzer", *options, *modules], cwd)
    sample.result = suite.reference.evaluate("""
        Plt = dialyzer_cplt:from_file("otp.plt"),
        [_ | _] = Found = [dialyzer_plt:lookup_module(Plt, M) || M <- sets:to_list(dialyzer_plt:all_modules(Plt))],
        io:write(erlang:phash2(lists:sort([Function || {value, Functions} <- Found, Function <- Functions])))""", cwd)
    return sample


def mix_compile(suite: Suite, vm: Vm, cwd: Path) -> Sample:
    """Mix's own source, under another name so that it does not replace the Mix that compiles it."""
    shutil.copytree(suite.elixir_tree("lib/mix/lib"), cwd / "lib")
    for file in cwd.glob("lib/**/*.ex"):
        file.write_bytes(re.sub(rb"\bMix\b", b"Blend", file.read_bytes()))
    (cwd / "mix.exs").write_text(MIX_PROJECT)
    sample, _ = vm.run([program("mix"), "compile"], cwd)
    # The order of the instructions depends on the order in which the files were compiled.
    sample.result = digest([suite.reference.evaluate("""
        [_ | _] = Files = filelib:wildcard("_build/dev/lib/project/ebin/*.beam"),
        [io:write(beam_lib:chunks(File, [exports, imports])) || File <- Files]""", cwd).encode()])
    return sample


def mix_test(suite: Suite, vm: Vm, cwd: Path) -> Sample:
    """Tests and doctests of Elixir's standard library."""
    tests = cwd / "test/library"
    tests.mkdir(parents=True)
    for name in ELIXIR_TESTS:
        text = suite.elixir_tree(f"lib/elixir/test/elixir/{name}_test.exs").read_bytes()
        (tests / f"{name}_test.exs").write_bytes(re.sub(rb"(?m)^Code.require_file.*", b"", text))
    (cwd / "test/test_helper.exs").write_text("ExUnit.start(assert_receive_timeout: 5000)\n")
    (cwd / "mix.exs").write_text(MIX_PROJECT)
    # Tests from another version of Elixir may fail. The same ones must then fail on both VMs.
    sample, output = vm.run([program("mix"), "test", "--seed", "0", "--exit-status", "0"], cwd)
    if not (totals := re.search(r"^.*\d+ tests, \d+ failures?", output, re.MULTILINE)):
        raise Failure(f"printed no totals: {excerpt(output)}")
    sample.result = " ".join([totals[0], *sorted(re.findall(r"^ +\d+\) (.*)", output, re.MULTILINE))])
    return sample


def elixir_boot(suite: Suite, vm: Vm, cwd: Path) -> Sample:
    sample, sample.result = vm.run([program("elixir"), "-e", "IO.write(1 + 1)"], cwd)
    return sample


def remote_calls(suite: Suite, vm: Vm, cwd: Path) -> Sample:
    flags = ["-name", "client@127.0.0.1", "-run", "remote_calls", "main", str(suite.scale)]
    return vm.measured([*suite.code_path, *flags], cwd)


def json_service(server_name: str, scheme: str, suite: Suite, vm: Vm, cwd: Path) -> Sample:
    wrk, port, libraries = program("wrk"), free_port(), []
    if server_name == "cowboy":
        plugins = rabbitmq_server().parents[1] / "plugins"
        libraries = [path for app in ("cowboy", "cowlib", "ranch") for path in plugins.glob(f"{app}-*/ebin")]
    url = f"{scheme}://127.0.0.1:{port}/orders"
    (cwd / "post.lua").write_text(f'wrk.method = "POST"\nwrk.body = [==[{ORDER}]==]\n')
    start = ["-noshell", *suite.code_path, *libraries, "-run", "json_service", "main", server_name, scheme, str(port)]
    with vm.serving([*vm.command, *start], cwd, "listening") as server:
        # The service makes up its certificate when it starts.
        trusting = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting).open(url, ORDER.encode()) as reply:
            result = digest([json.dumps(json.load(reply), sort_keys=True).encode()])
        before = server.cpu_ms()
        seconds = max(suite.scale * 3 // 10, 1)
        _, report = vm.run([wrk, "-t1", "-c32", f"-d{seconds}", f"--timeout={seconds + 1}", "-spost.lua", url], cwd)
        cpu_ms = server.cpu_ms() - before
        requests = int(re.search(r"(\d+) requests in", report)[1])
        if not requests or "Non-2xx" in report or "Socket errors" in report:
            raise Failure(f"failed under load: {excerpt(report)}")
        rate = float(re.search(r"Requests/sec: *(\S+)", report)[1])
        return Sample(rate, cpu_ms / requests * 1000, server.peak_rss_kib(), result)


def rabbitmq_server() -> Path:
    server = program("rabbitmq-server").resolve()
    if not (server.parents[1] / "plugins").is_dir():
        raise Missing("RabbitMQ's own sbin on PATH")
    return server


def rabbitmq(queue_type: str, suite: Suite, vm: Vm, cwd: Path) -> Sample:
    if not (suite.otp / "releases/27").is_dir():
        raise Missing("OTP 27 as the reference")
    port, count = free_port(), suite.scale * 10_000
    (cwd / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\nlog.console = true\n")
    files = {"CONFIG_FILE": "rabbitmq.conf", "ADVANCED_CONFIG_FILE": "advanced.config", "CONF_ENV_FILE": "env.conf",
             "ENABLED_PLUGINS_FILE": "plugins", "MNESIA_BASE": "data", "LOG_BASE": "logs", "PID_FILE": "pid"}
    variables = {f"RABBITMQ_{name}": str(cwd / file) for name, file in files.items()} | {
        "RABBITMQ_NODENAME": "rabbit@localhost", "RABBITMQ_DIST_PORT": str(free_port()),
        # A node without a name would first try its distribution port on all interfaces.
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-sname rabbit@localhost"}
    with vm.serving([rabbitmq_server()], cwd, "Server startup complete", **variables) as broker:
        before = broker.cpu_ms()
        load = ["+S1", *suite.code_path, "-run", "amqp_load", "main", str(port), queue_type, str(count)]
        _, result = suite.reference.erl(load, cwd)
        cpu_ms = broker.cpu_ms() - before
        return Sample(count / cpu_ms * 1000, cpu_ms, broker.peak_rss_kib(), result)


WORKLOADS = {
    "erlc_stdlib": ("ms", erlc_stdlib),
    "dialyzer_plt": ("ms", dialyzer_plt),
    "mix_compile": ("ms", mix_compile),
    "mix_test": ("ms", mix_test),
    "elixir_boot": ("ms", elixir_boot),
    "remote_calls": ("ms", remote_calls),
    "httpd_json": ("/s", partial(json_service, "httpd", "http")),
    "httpd_json_tls": ("/s", partial(json_service, "httpd", "https")),
    "cowboy_json": ("/s", partial(json_service, "cowboy", "http")),
    "cowboy_json_tls": ("/s", partial(json_service, "cowboy", "https")),
    "rabbitmq_classic": ("/s", partial(rabbitmq, "classic")),
    "rabbitmq_quorum": ("/s", partial(rabbitmq, "quorum")),
}
