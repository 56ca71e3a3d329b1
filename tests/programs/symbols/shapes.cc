// Templates, members, lambdas and internal functions, inlined and not.
#include <algorithm>
#include <map>

volatile int sink;

namespace geometry
{
namespace
{
struct Ruler {
	__attribute__((always_inline)) int measure(int value) const
	{
		return sink = value * 3;
	}
};
} // namespace

template <typename Number> struct Shape {
	Number sides[64];
	Number perimeter() const;
};

template <typename Number> __attribute__((noinline)) Number Shape<Number>::perimeter() const
{
	Number sum = 0;
	for (Number side : sides)
		sum += Ruler().measure(side);
	return sum;
}

__attribute__((noinline)) int tally(Shape<int> &shape)
{
	std::sort(shape.sides, shape.sides + 64, [](int a, int b) { return (a ^ sink) < (b ^ sink); });
	std::map<int, int> counts;
	for (int side : shape.sides)
		counts[side]++;
	return counts.at(+sink) + shape.perimeter();
}
} // namespace geometry

int main()
{
	geometry::Shape<int> shape = {{sink}};
	return geometry::tally(shape);
}
