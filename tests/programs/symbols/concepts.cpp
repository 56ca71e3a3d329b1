// Makes Clang write every kind of constraint into its names. Build with -std=c++20 and no optimization.
#include <algorithm>
#include <optional>
#include <ranges>
#include <variant>
#include <vector>

template <class T>
concept Sized = requires(T t)
{
	{
		t.size()
		} -> std::convertible_to<std::size_t>;
	typename T::value_type;
};
template <Sized T> auto length(const T &t) requires requires
{
	t.begin();
}
{
	return t.size();
}
template <std::integral... T> int sum(T... t)
{
	return (t + ...);
}
int twice(std::integral auto x)
{
	return x * 2;
}
template <template <class...> class C, class T> int holder(C<T>)
{
	return 1;
}
template <class T> struct Box {
	template <std::floating_point U> Box(U)
	{
	}
	int get() requires std::integral<T>
	{
		return 1;
	}
	friend int befriended(Box) requires true
	{
		return 1;
	}
};

int main()
{
	std::vector<int> numbers{2, 1};
	std::ranges::sort(numbers);
	int total = 0;
	for (int x :
	     numbers | std::views::transform([]<std::integral T>(T n) { return n + 1; }) | std::views::reverse)
		total += x;
	std::variant<int, double> either = 1.5;
	std::optional<long> maybe = 1;
	Box<int> box(1.0);
	return total + length(numbers) + sum(1, 2L) + twice(3) + holder(numbers) + box.get() + befriended(box);
}
