// Needs no headers and no runtime, so it builds for Windows anywhere. It has nested inlining, and one of
// each kind of name that Microsoft's mangling spells in its own way.
#define KEEP __attribute__((noinline, used))
#define INLINE inline __attribute__((always_inline))

extern "C" {
volatile int sink;
int _fltused;
}

namespace geometry
{
INLINE int square(int side)
{
	sink = side;
	return side * side;
}

template <typename Number, int Count> struct Polygon {
	Number sides[Count];
	INLINE Number weigh(int index) const
	{
		if (sink > index)
			return square(sides[index]) + square(sink);
		return sink;
	}
	KEEP Number total() const
	{
		Number sum = 0;
		for (int i = 0; i < sink; i++)
			sum += weigh(i % Count);
		return sum;
	}
};

struct Flag {
	int bits;
	KEEP Flag() : bits(sink)
	{
	}
	KEEP ~Flag()
	{
		sink = bits;
	}
	KEEP operator bool() const
	{
		return bits > sink;
	}
	KEEP Flag &operator<<=(int count)
	{
		bits <<= square(count);
		return *this;
	}
	KEEP int method(char) const
	{
		return 2;
	}
};

union Bits {
	int whole;
	INLINE int low() const
	{
		return sink = whole & sink;
	}
};

enum class Colour {
	red,
	green
};
} // namespace geometry

#line 1000 "generated/other_file.inc"
INLINE int from_another_file(int value)
{
	sink = value;
	return geometry::square(value + sink);
}
#line 100 "windows_shapes.cc"

template <typename... Types> struct List {
	KEEP static void touch()
	{
		sink = sizeof...(Types);
	}
};

template <auto Value> KEEP void constant()
{
	sink = 3;
}
template <template <typename...> class Holder> KEEP void holder()
{
	sink = 4;
}

// Has a frame, and so an unwind record, but no public symbol.
static KEEP int private_helper(int value)
{
	volatile int cells[8] = {value};
	constant<7>();
	return cells[sink & 7] + from_another_file(value);
}

extern "C" KEEP int entry()
{
	using namespace geometry;
	Flag flag;
	flag <<= sink;
	List<>::touch();
	List<const char *, Flag &, Flag &&, int[3], int(*)[2], Colour, Bits, decltype(nullptr)>::touch();
	List<int (*)(Flag *, Flag *, ...), void(bool), int (Flag::*)(char) const, int Flag::*>::touch();
	List<List<Flag, List<Flag>>, const volatile unsigned long long, wchar_t *const>::touch();
	constant<-300>();
	constant<&sink>();
	holder<List>();
	auto local = [](int value) KEEP { return square(value); };
	Polygon<int, 3> triangle = {{sink, sink, sink}};
	return triangle.total() + private_helper(local(sink)) + Bits{sink}.low() + flag.method(flag);
}
