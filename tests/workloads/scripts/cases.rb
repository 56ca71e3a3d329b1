# Runs the case that is named until killed, after it has printed a line.
require "json"
require "stringio"
$stdout.sync = true

def say(what = "ready") = puts(what.to_json)

def spin(rounds)
  rounds -= 1 until rounds == 0
end

def own_stack
  places = caller_locations(1).reverse
  places.map { |place| [place.label.sub(/\w+#/, ""), place.path, place.lineno] }
end

def größe
  yield
end

module Shared
  def self.call = yield
end

WITH_RUN = proc do
  def run = ("a" =~ /a/; Shared.call { spin(3000) })
end
class Left; class_eval(&WITH_RUN); end
module Outer; class Right; class_eval(&WITH_RUN); end; end

def classes
  say
  loop { [Left.new, Outer::Right.new].each(&:run) }
end

def lines
  eval("def long\n" + "  x = [1, 2].size\n\n" * 300 + "  yield x\nend", binding, "made.rb")
  long do
    größe { say(own_stack); sleep }
  end
end

def descend(depth)
  (say; spin(-1)) if depth == 0
  return descend(depth - 1) if depth % 40 != 0
  StringIO.new("a").each_line { descend(depth - 1) }
end

def deep = descend(2000)
def even = spin(3000)
def odd = spin(3000)

def churn
  say
  0.step do |number|
    maker = Class.new
    maker.class_eval("def made_#{number}() = #{%w[even odd][number % 2]}", "made_#{number}")
    (1 + number % 7 / 6 * 100).times { maker.new.send("made_#{number}") }
    GC.start if number % 10 == 0
  end
end

def collect
  kept = Array.new(200_000) { [] }
  say
  GC.start while kept
end

def wait = sleep

def threads
  Thread.new { Thread.current.name = "sleeper"; wait }
  Thread.new { Thread.current.name = "spinner"; say; spin(-1) }
  sleep
end

def child = spin(3 * 10**7)
def fork_case = Process.wait(fork { child })

case ARGV[0]
when "lines" then lines
when "fork" then fork_case
else send(ARGV[0])
end
