// Makes a compiler work hard, with deep recursion.
#include <regex>

bool matches(const std::string &text, const std::string &pattern)
{
	return std::regex_match(text, std::regex(pattern));
}
