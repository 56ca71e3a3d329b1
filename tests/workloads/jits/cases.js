// Usage: node --allow-natives-syntax --expose-gc cases.js NAME [TIER]
// Prints a line of JSON once it is in the midst of that case, and stays there.
const fs = require("fs"), vm = require("vm"), { Worker, isMainThread } = require("worker_threads");
const say = (value) => fs.writeSync(1, JSON.stringify(value) + "\n");
let state = 1, isWarm = false;

function spin(rounds) {
  let value = state;
  for (let i = 0; i < rounds; i++) value = (value * 75 + 74) % 65537;
  return (state = value);
}

function spinForEver() {
  say(null);
  for (;;) spin(10000);
}

function report(deoptimizes) {
  if (!isWarm) return;
  if (deoptimizes) %DeoptimizeFunction(outer);
  Error.prepareStackTrace = (error, sites) => sites.filter((site) => site.getFileName() === __filename);
  say(new Error().stack.slice(1, 5).map((at) => ["JS:" + at.getFunctionName(), __filename, at.getLineNumber()]));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function inner(deoptimizes) {
  state++;
  return report(deoptimizes) | 0;
}

const größe_Ω = (deoptimizes) => {
  return inner(deoptimizes) + 1;
};

function outer(deoptimizes) {
  state--;
  return 1 +
    größe_Ω(deoptimizes);
}

function lines(tier, deoptimizes) {
  %NeverOptimizeFunction(report);
  for (const each of [outer, größe_Ω, inner]) %PrepareFunctionForOptimization(each);
  for (let i = 0; i < 3; i++) outer(deoptimizes);
  // Not every V8 can parse all of these.
  if (tier !== "interpreted") new Function("f", `%${tier}(f)`)(outer);
  outer(deoptimizes);
  isWarm = true;
  outer(deoptimizes);
}

// JSON.stringify is native code that calls back.
function descend(depth) {
  if (depth === 0) spinForEver();
  return 1 + (depth % 40 === 0 ? +JSON.stringify({ toJSON: () => descend(depth - 1) }) : descend(depth - 1));
}

globalThis.even = function even() { return spin(200); };
globalThis.odd = function odd() { return spin(200); };

// Functions of one shape are made, compiled and collected, so that their addresses are reused.
function churn() {
  for (let i = 0; ; i++) {
    const [kind, callee] = i % 2 ? ["Odds", "odd"] : ["Even", "even"], name = kind + (10000 + i);
    const source = `(function ${name}() { for (let i = 0; i < 2000; i++) ${callee}(); })`;
    vm.runInThisContext(source, { filename: name })();
    if (i % 7 === 0) gc();
    if (i === 7) say(null);
  }
}

function flood() {
  say(null);
  for (let i = 0; ; i++) vm.runInThisContext(`(function made_${i}() { even(); for (let i = 0; i < 9000; i++); })`)();
}

function match() {
  const text = "ab".repeat(500);
  say(null);
  for (;;) [text].forEach(function each(item) { state += /(a|b)*c\d/.test(item); });
}

const cases = {
  lines: (tier) => lines(tier, false),
  deoptimized: (tier) => lines(tier, true),
  deep: () => descend(2000),
  threads: () => new Worker(__filename),
  churn,
  flood,
  match,
};
if (isMainThread) cases[process.argv[2]](process.argv[3]);
else spinForEver();
