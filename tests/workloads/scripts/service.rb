# Parses, sorts and renders requests with the standard library. Runs until killed.
require "erb"
require "json"

REQUEST = Array.new(2000) { |number| { id: number * 7919 % 2003, text: "user <#{number}> wrote" } }.to_json
PAGE = ERB.new("<% records.each do |record| %><li><%= ERB::Util.h(record['text']) %><% end %>")

def handle
  records = JSON.parse(REQUEST)
  records.sort! { |a, b| a["id"] <=> b["id"] }
  PAGE.result(binding)
end

loop { handle }
