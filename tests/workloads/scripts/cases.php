<?php
// Runs the case that is named until killed, after it has printed a line.
function say($what = "ready") { echo json_encode($what), "\n"; }
function spin($rounds) { while ($rounds) $rounds--; }

// Each entry of a backtrace has a function, and the place in its caller.
function own_stack() {
    $calls = debug_backtrace();
    $stack = [];
    foreach ($calls as $index => $call) {
        $caller = $calls[$index + 1] ?? ["function" => "{main}"];
        $class = isset($caller["class"]) ? $caller["class"] . "::" : "";
        array_unshift($stack, [$class . $caller["function"], $call["file"], $call["line"]]);
    }
    return $stack;
}

class Größe {
    static function make() {
        (new Größe)->wait();
    }

    function wait() {
        say(own_stack()); sleep(1000);
    }
}

function innermost() { yield; yield long(); }
function middle() { yield from innermost(); }
function outermost() { yield from middle(); }

function lines() {
    eval("function long() {\n" . str_repeat("\$x = [1, 2];\n\n", 300) . "Größe::make();\n}");
    foreach (outermost() as $nothing);
}

function descend($depth) {
    if (!$depth) { say(); spin(-1); }
    return $depth % 40 ? descend($depth - 1) : array_map("descend", [$depth - 1]);
}

function deep() { descend(2000); }

function counting() { for (;;) yield spin(30000); }
function relaying($depth) { yield from $depth ? relaying($depth - 1) : counting(); }
function passing() { yield from relaying(1); }
function generators() { say(); foreach (passing() as $nothing); }

function even() { spin(30000); }
function odd() { spin(30000); }

function churn() {
    say();
    for ($number = 0;; $number++) {
        eval("function made_$number() { " . ["even", "odd"][$number % 2] . "(); }");
        for ($i = 0; $i <= intdiv($number % 7, 6) * 100; $i++) ("made_$number")();
    }
}

$argv[1]();
