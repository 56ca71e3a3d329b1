// Gives a compiler a second or so of work.
#include <map>
#include <regex>
#include <string>

int main(int argc, char **argv)
{
	std::map<std::string, int> counts;
	counts[argv[0]] = std::regex_match(argv[0], std::regex("a*"));
	return counts.size();
}
