"""Small files in each text format, with the stacks that they hold. A case is named IMPORTER/VARIANT."""
import json
from typing import NamedTuple


class Case(NamedTuple):
    text: str
    stacks: dict  # of the first value
    totals: dict = {}  # of other values
    has_times: bool = False


def perf_frames(*frames):
    return "".join(f"\t{frame.split()[0]:>16} {frame.partition(' ')[2]}\n" for frame in frames) + "\n"


def dtrace_entry(value, *stacks, key=""):
    lines = "".join(f"{key if index == 0 else ''}\n" + "".join(f"{'':14}{frame}\n" for frame in stack)
                    for index, stack in enumerate(stacks))
    return f"{lines}{value:17}\n"


def v8_node(number, name, children=(), hits=0, url="file:///app/main.js"):
    return {"id": number, "callFrame": {"functionName": name, "url": url, "lineNumber": 9},
            "hitCount": hits, "children": list(children)}


def old_v8_node(number, name, hits, *children):
    return {"functionName": name, "url": "", "lineNumber": 1, "hitCount": hits, "id": number, "children": children}


UUID = "0A1B2C3D-4E5F-6071-8293-A4B5C6D7E8F9"
WORK = perf_frames("1190 work+0x10 (/opt/my app/app)", "1050 main+0x20 (/opt/my app/app)")
CASES = {}

CASES["folded/plain"] = Case(
    "# a comment\nmain;work 6\nmain;operator() (a b.cc:3);sys_read_[k]\t3\n\nmain 1\nmain;work 2\n",
    {"main;work": 8, "main;operator() (a b.cc:3);sys_read_[k]": 3, "main": 1})

CASES["perf-script/default"] = Case(
    "# ========\n# cmdline : perf record -g ./app\n#\n"
    f"Worker 1 2  4242/4243 [001] 10.000100:    1000000 cpu-clock:pppH: \n{WORK}"
    f"Worker 1 2  4242/4243 [001] 10.001100:    3000000 cpu-clock:pppH: \n{WORK}"
    "dd  4242/4242 [000] 10.002100:    1000000 cpu-clock:pppH: \n" +
    perf_frames("ffffffff81000010 do_syscall_64+0x5 ([kernel.kallsyms])", "1200 _Z4readIiEvT_+0x1 (inlined)",
                "1300 std::function<void (int)>::operator()(int) const+0x4 (/lib/libx.so (deleted))",
                "2000 [unknown] (/lib/libc.so.6)", "77 [unknown] ([unknown])"),
    {"main;work": 2,
     "0x77;[libc.so.6];std::function<void (int)>::operator()(int) const;read<int>(int);do_syscall_64": 1},
    {"cpu": 5000000}, True)
CASES["perf-script/no-stacks"] = Case(
    "             cc1    77  5.000001:        100 cycles:u:            401000 work+0x1 (/bin/cc1)\n"
    "              dd    78  5.000002:        300 cpu_atom/cycles/u:      7f0000001000 main (/bin/dd)\n",
    {"work": 1, "main": 1}, {"cycles": 400}, True)
CASES["perf-script/comm-of-14"] = Case(
    "".join(f"  fourteen_chars    77  5.00000{index}: 100 cycles:      7f0000001000 {symbol} (/bin/app)\n"
            for index, symbol in enumerate(["work", "[unknown]", "JS:*run a.js:3:7"])),
    {"work": 1, "[app]": 1, "JS:*run a.js:3:7": 1}, {"cycles": 300}, True)
CASES["perf-script/comm-with-colon"] = Case(f"pool a: 77     250000 cpu-clock:u: \n{WORK}", {"main;work": 1},
                                            {"cpu": 250000})
CASES["perf-script/registers-and-instructions"] = Case(
    f"app 1 1.5: 7 cycles: \n{WORK[:-1]} ilen: 2 insn: f3 aa\napp 1 1.6: 7 cycles: \n{WORK[:-1]} ABI:2    AX:0x21\n\n"
    "app 1 1.7: 7 cycles:      7f0000001000 work+0x1 (/bin/app) ilen: 0\n", {"main;work": 2, "work": 1},
    {"cycles": 21}, True)
CASES["perf-script/no-time"] = Case(f"dd 29776 cpu-clock: \n{WORK}cc1 12 cpu-clock: \n{WORK}", {"main;work": 2})
CASES["perf-script/comm-only"] = Case(f"app  4242 \n{WORK}app  4242 \n{WORK}", {"main;work": 2})
CASES["perf-script/frames-only"] = Case(f"\n{WORK}\n{WORK}", {"main;work": 2})
CASES["perf-script/leaves-only"] = Case(f"{'1190':>17} work\n" * 3, {"work": 3})
CASES["perf-script/source-lines"] = Case(
    "app 1 1.5: 7 page-faults: \n\t            1190 work\n  app.c:12\n\t            1050 main\n  app[1050]\n\n",
    {"main;work": 1}, {"page-faults": 7}, True)
CASES["perf-script/tracepoint"] = Case(
    "app 1 [000] 1.4: PERF_RECORD_MMAP2 1/1: [0x1000(0x1000) @ 0 00:00 0 0]: r-xp /app\n"
    f"app 1 [000] 1.5: sched:sched_switch: prev_comm=app prev_pid=1 ==> next_comm=a next_pid=0\n{WORK}",
    {"main;work": 1}, {}, True)

CASES["dtrace/kernel-and-user"] = Case(
    "CPU     ID                    FUNCTION:NAME\n  0  64091                        :tick-60s \n\n" +
    dtrace_entry(2, ["zfs`zfs_read+0x1", "unix`sys_syscall+0x17a"], ["libc.so.1`read+0xa", "app`main+0x2"]) +
    dtrace_entry(3, [], ["app`_ZN3app4workEv+0x1", "0x7f00", "app`main+0x2"]) +
    dtrace_entry(40, ["app`main+0x2"], ["kernel`trap+0x1"]) + dtrace_entry(5, []),
    {"main;read;sys_syscall;zfs_read": 2, "main;0x7f00;app::work()": 3, "main;trap": 40, "[no stack]": 5})
CASES["dtrace/keys"] = Case(
    "\n" + dtrace_entry(2, ["app`work", "java/lang/Thread.run()V", "app`main"], key="  java          1234") +
    dtrace_entry(3, ["app`main"], key="     4242") +
    "\n              app`_$LT$T$u20$as$u20$a..B$GT$::run::h0123456789abcdef+0x6\n  app                   4\n",
    {"main;java/lang/Thread.run()V;work": 2, "main": 3, "<T as a::B>::run": 4})

CASES["pmcstat/graph"] = Case("""\
@ unhalted-cycles [10 samples]

70.00%  [7]        memcpy @ /boot/kernel/kernel
 57.14%  [4]         read
  100.0%  [4]          main @ /usr/bin/app
 28.57%  [2]         main

30.00%  [3]        main @ /usr/bin/app

""", {"main;read;memcpy": 4, "main;memcpy": 2, "memcpy": 1, "main": 3})

CASES["macos-sample/current"] = Case(f"""\
Analysis of sampling my app (pid 4242) every 2 milliseconds
Process:         my app [4242]
Code Type:       ARM64

Call graph:
    10 Thread_501   DispatchQueue_1: com.apple.main-thread  (serial)
    + 10 main  (in my app) + 41  [0x100001049]  /Users/me/My Code/main.c:12
    +   6 operator+(A, B)  (in my app) + 4,8,...  [0x100001104,0x100001108,...]  main.c:3
    +   ! 2 ???  (in <unknown binary>)  [0x7000]
    +   3 ???  (in my app)  load address 0x100000000 + 0x1200  [0x100001200]
    10 Thread_502: pool: 1
      10 __psynch_cvwait  (in libsystem_kernel.dylib) + 8  [0x180001008]

Total number in stack (recursive counted multiple, when >=5):
        10       main  (in my app) + 41  [0x100001049]

Sort by top of stack, same collapsed (when >= 5):
        __psynch_cvwait  (in libsystem_kernel.dylib)        10

Binary Images:
       0x100000000 -        0x100003fff +my app (0) <{UUID}> /Users/*/my app
""", {"main": 1, "main;operator+(A, B)": 4, "main;operator+(A, B);0x7000": 2, "main;my app+0x1200": 3,
      "__psynch_cvwait": 10}, {"wall": 40000000})
CASES["macos-sample/old"] = Case("""\
Analysis of sampling pid 77 every 10.000000 milliseconds
Call graph:
    3 Thread_0f0f
      3 start
        2 -[App run]
        1 0x2f00

Total number in stack (recursive counted multiple, when >=5):
""", {"start;-[App run]": 2, "start;0x2f00": 1}, {"wall": 30000000})

CASES["spindump/heavy"] = Case(f"""\
Date/Time:        2024-01-02 03:04:05 +0000
Data Source:      Stackshots
Steps:            10 (10ms sampling interval)

Heaviest stack for the main thread of the target process:
  10  main + 8 (App + 4104) [0x100001008]
  6   draw + 8 (App + 4360) [0x100001108]

Process:          App [4242]
Num samples:      10 (1-10)

  Thread 0x1f5    DispatchQueue "com.apple.main-thread"(1)    10 samples (1-10)    priority 46 (base 46)
  <thread QoS user interactive (requested user interactive), IO tier 0>
  10  main + 8 (main.c:4,2 in App + 4104) [0x100001008] 1-10
    6   draw(int) + 8 (App + 4360) [0x100001108] (running on p-core) 1-6
    4   ??? (App + 4609) [0x100001201] 7-10
     *4   thread_block + 1 (kernel + 100) [0xffffff8000200064] (blocked by turnstile waiting for a [0]) 7-10

  Binary Images:
           0x100000000 -                ???  com.example.App 1.0 (1) <{UUID}>  /Applications/App

Process:          kernel_task [0]

  Thread 0x65    Thread name "idle #0"    10 samples (1-10)
 *10  idle_thread + 4 (kernel + 200) [0xffffff80002000c8]

""", {"main;draw(int)": 6, "main;App+0x1200;thread_block": 4, "idle_thread": 10},
    {"wall": 200000000, "cpu": 60000000})
CASES["spindump/file-without-line"] = Case("""\
Process:          App [4242]

  Thread 0x1f5    2 samples (1-2)
  2  ??? (App.swift in Open in App + 4096) [0x100001000] 1-2

""", {"Open in App+0x1000": 2})
CASES["spindump/resource"] = Case("""\
{"app_name":"App","bug_type":"202"}
Data Source:      Microstackshots

Powerstats for:   App [4242]
Num samples:      5 (100%)
  5  main + 8 (App + 4104) [0x100001008]
    3  draw + 8 (App + 4360) [0x100001108]
      2  <Effective Thread QoS Default>

""", {"main": 2, "main;draw": 3})

CASES["instruments/time"] = Case(
    "Weight\tSelf Weight\t\tSymbol Name\n"
    "1.03 min  100.0%\t0 s\t \tapp (4242)\n1.03 min  100.0%\t0 s\t \t Main Thread  0x1f5\n"
    "1.03 min  100.0%\t1,50 s\t \t  main\n1.00 min   97.0%\t1.00 min\t \t   work(int, int)\n"
    "250.00 \u00b5s    0.0%\t250.00 \u00b5s\t \t   log\n",
    {"main": 1500000000, "main;work(int, int)": 60000000000, "main;log": 250000})
CASES["instruments/inverted"] = Case(
    "Running Time\tSelf (ms)\t\tSymbol Name\n1,900.0ms   90.0%\t1,900\t \twork\n1,900.0ms   90.0%\t0\t \t main\n"
    "100.0ms   10.0%\t100\t \tmain\n", {"main;work": 1900000000, "main": 100000000})
CASES["instruments/cycles"] = Case(
    "Weight\tSelf Weight\tSymbol Names\n1.50 Kc  100.0%\t-\t main\n1.50 Kc  100.0%\t1.50 Kc\t  work\n",
    {"main;work": 1500})

CASES["xctrace/time-profile"] = Case(f"""\
<?xml version="1.0"?>
<trace-query-result><node xpath="x"><schema name="time-profile"/>
<row><sample-time id="1">1000000</sample-time><thread id="2" fmt="Main Thread 0x1f5 (app, pid: 42)">
<tid id="3">501</tid><process id="4" fmt="app (42)"><pid id="5">42</pid></process></thread><process ref="4"/>
<core id="6">1</core><thread-state id="7">Running</thread-state><weight id="8">1000000</weight>
<backtrace id="9"><frame id="10" name="less&lt;int&gt;" addr="0x100001105">
<binary id="11" name="app" UUID="{UUID}" arch="arm64" load-addr="0x100000000" path="/bin/app"/>
<source line="7"><path id="12">/src/a.cc</path></source></frame>
<frame id="13" name="main" addr="0x100001008"><binary ref="11"/></frame></backtrace></row>
<row><sample-time id="14">2000000</sample-time><thread ref="2"/><weight ref="8"/><backtrace ref="9"/></row>
<row><sample-time id="15">3000000</sample-time><thread ref="2"/><weight ref="8"/><tagged-backtrace id="16">
<backtrace id="17"><frame id="18" name="0x100001201" addr="0x100001201"><binary ref="11"/></frame>
<frame ref="13"/></backtrace></tagged-backtrace></row>
<row><sample-time id="19">4000000</sample-time><thread ref="2"/><thread-state id="20">Blocked</thread-state>
<weight ref="8"/><tagged-backtrace ref="16"/></row>
<row><sample-time id="21">5000000</sample-time><thread ref="2"/><weight ref="8"/><sentinel/></row>
<row><sample-time id="22">6000000</sample-time><thread ref="2"/><weight ref="8"/><backtrace id="23">
<process ref="4"/><text-addresses id="24">16</text-addresses><text-addresses id="25">32 48</text-addresses>
</backtrace></row>
</node></trace-query-result>
""", {"main;less<int>": 2, "main;app+0x1200": 2, "[no stack]": 1, "0x30;0x20;0x10": 1},
    {"cpu": 5000000, "off_cpu": 1000000}, True)

CASES["cpuprofile/new"] = Case(json.dumps({
    "nodes": [v8_node(1, "(root)", [2, 5]), v8_node(2, "", [3, 4]), v8_node(3, "work", hits=2),
              v8_node(4, "caf\u00e9", hits=1), v8_node(5, "(idle)", hits=1, url="")],
    "startTime": 5000, "endTime": 9500, "samples": [3, 4, 3, 5], "timeDeltas": [1000, 2000, -1000, 2000],
}, indent=1, ensure_ascii=False) + "\n",
    {"(anonymous) main.js:10;work": 2, "(anonymous) main.js:10;caf\u00e9": 1, "(idle)": 1},
    {"wall": 4000000}, True)
CASES["cpuprofile/minified"] = Case(json.dumps({
    "nodes": [v8_node(1, "(root)", [2]), v8_node(2, "ph", [3]), v8_node(3, "selfSize", hits=2)]}), {"ph;selfSize": 2})
CASES["cpuprofile/old"] = Case(json.dumps({
    "head": old_v8_node(1, "(root)", 0, old_v8_node(2, "main", 1, old_v8_node(3, "work", 2))),
    "startTime": 1, "endTime": 2, "samples": [3, 2, 3], "timestamps": [1000000, 1001000, 1002000],
}) + "\n", {"main": 1, "main;work": 2}, {"wall": 3000000}, True)
CASES["cpuprofile/hit-counts"] = Case(json.dumps({
    "head": old_v8_node(1, "(root)", 0, old_v8_node(2, "main", 4, old_v8_node(3, "work", 5)))}) + "\n",
    {"main": 4, "main;work": 5})


def bcc_entry(value, process, *frames):
    name, pid = process
    return "".join(f"    {frame}\n" for frame in frames) + f"    {'-':16} {name} ({pid})\n        {value}\n\n"


CASES["bcc/profile"] = Case(
    "Sampling at 49 Hertz of all threads by user + kernel stack for 5 secs.\n\n" +
    bcc_entry(7, ("dbserver", 4100), "copy_page", "vfs_read", "--", "read", "main") +
    bcc_entry(30, ("db worker (1)", 4100), "b'_ZN3app4workEv'", "[unknown]", "main") +
    bcc_entry(60, ("exporter", 4200), "encode", "main") +
    bcc_entry(3, ("exporter", 4200), "schedule", "[Missed User Stack]"),
    {"main;read;vfs_read;copy_page": 7, "main;[unknown];app::work()": 30, "main;encode": 60, "[truncated];schedule": 3})
CASES["bcc/offcputime"] = Case(
    "Tracing off-CPU time (us) of all threads by user + kernel stack... Hit Ctrl-C to end.\n^C\n" +
    bcc_entry(1500, ("app", 7), "0x00007f0012345678 sleep+0x1f (/lib/libc.so.6)", "main"),
    {"main;sleep": 1500000}, {"off_cpu": 1500000})

KERNEL_STACK = "\n    vfs_read+207\n    entry_SYSCALL_64_after_hwframe+118\n"
CASES["bpftrace/ustack"] = Case(
    "Attaching 1 probe...\n\n\n@[]: 2\n@[\n    hash_row+12\n    load_table+88\n    main+40\n]: 28\n"
    "@[\n    operator+(A, B)+5\n    0x7f00\n    main+71\n]: 70\n",
    {"[no stack]": 2, "main;load_table;hash_row": 28, "main;0x7f00;operator+(A, B)": 70})
CASES["bpftrace/keys"] = Case(
    f"@cpu[my app, {KERNEL_STACK}, \n    read+1\n    main+2\n]: 1\n"
    f"@cpu[\n        read+1\n        main+2\n, {KERNEL_STACK}, dd]: 2\n@cpu[, \n    main+2\n, dd]: 4\n"
    "@faults[\n\t55d0c0de1234 main+2 (/bin/app)\n]: 9\n\n@start[12]: 1000\n@total: 7\n",
    {"main;read;entry_SYSCALL_64_after_hwframe;vfs_read": 3, "main": 4}, {"faults": 9})


def speedscope(*profiles, frames_first=False):
    shared = {"shared": {"frames": [{"name": "main", "file": "app.py", "line": 3, "col": None},
                                    {"name": "caf\u00e9", "file": "app.py", "line": None}, {"name": "_Z4workv"}]}}
    return json.dumps({"$schema": "https://www.speedscope.app/file-format-schema.json",
                       **(shared if frames_first else {}), "profiles": profiles, **shared}, ensure_ascii=False) + "\n"


CASES["speedscope/sampled"] = Case(speedscope(
    {"type": "sampled", "name": "one", "unit": "seconds", "samples": [[0, 1], [0], [0, 1]], "weights": [0.01] * 3},
    {"samples": [[0, 2], []], "weights": [5, 1.5], "type": "sampled", "name": "two", "unit": "milliseconds"}),
    {"main;caf\u00e9": 2, "main": 1, "main;work()": 1, "[no stack]": 1}, {"time": 36500000})
CASES["speedscope/counts"] = Case(speedscope(
    {"type": "sampled", "unit": "none", "samples": [[0], [0, 2]], "weights": [2**53 + 1, 4]}),
    {"main": 2**53 + 1, "main;work()": 4})
CASES["speedscope/evented"] = Case(speedscope(
    {"type": "evented", "unit": "microseconds", "events": [
        {"type": kind, "frame": frame, "at": at}
        for kind, frame, at in [("O", 0, 0), ("O", 2, 1), ("C", 2, 4), ("C", 0, 5), ("O", 0, 9), ("C", 0, 10)]]},
    frames_first=True), {"main": 3000, "main;work()": 3000})


def trace_event(kind, pid, tid, time, **arguments):
    return {"args": arguments, "id": "0x1", "name": kind, "ph": "P", "pid": pid, "tid": tid, "ts": time}


def trace_chunk(pid, time, nodes, samples):
    profile = {"nodes": [{"id": number, "parent": parent, "callFrame": {"functionName": name}}
                         for number, parent, name in nodes], "samples": samples}
    return trace_event("ProfileChunk", pid, 99, time, data={"cpuProfile": profile, "timeDeltas": [1000] * len(samples)})


TRACE_EVENTS = [
    trace_event("thread_name", 5, 6, 0, name="CrRendererMain"), trace_event("Layout", 5, 6, 1, data={"startTime": "x"}),
    trace_chunk(5, 30, [(3, 2, "work")], [3, 3]), trace_event("Profile", 5, 6, 10, data={"startTime": 10}),
    trace_chunk(5, 20, [(1, None, "(root)"), (2, 1, "main")], [2]),
    trace_event("Profile", 7, 8, 10, data={"startTime": 10}), trace_event("thread_name", 7, 8, 0, name="Worker"),
    trace_chunk(7, 20, [(1, None, "(root)"), (2, 1, "other")], [2, 2])]
CASES["chrome-trace/object"] = Case(json.dumps({"metadata": {}, "traceEvents": TRACE_EVENTS}, indent=1) + "\n",
                                    {"main": 1, "main;work": 2, "other": 2}, {"wall": 5000000}, True)
CASES["chrome-trace/open-array"] = CASES["chrome-trace/object"]._replace(
    text="[\n" + "".join(json.dumps(event) + ",\n" for event in TRACE_EVENTS))
CASES["chrome-trace/whole-profile"] = CASES["cpuprofile/new"]._replace(text=json.dumps(
    [trace_event("CpuProfile", 5, 6, 1, data={"cpuProfile": json.loads(CASES["cpuprofile/new"].text)})]))

CASES["folded/decimals"] = Case("main;parse 31.0\nmain;print 6.\nmain;exit 1\nmain;scaled 1.5e+03\n",
                                {"main;parse": 31, "main;print": 6, "main;exit": 1, "main;scaled": 1500})
CASES["folded/large"] = Case("main;wait 10000000000000\nmain;work 9007199254740993.0\n",
                             {"main;wait": 10**13, "main;work": 2**53 + 1})
CASES["perf-script/inline-chain"] = Case(
    "java 10 1.000: 1000 cpu-clock:\n\t7f00 P::operator->() (/lib/libp.so)\n"
    "\t7f10 LShop:::total->LCart:::sum->LItem:::price (/tmp/perf-10.map)\n\t7f20 LShop:::main (/tmp/perf-10.map)\n\n",
    {"LShop:::main;LShop:::total;LCart:::sum;LItem:::price;P::operator->()": 1}, {}, True)
