#include "unit.h"

#include "demangle/demangle.h"

static void readable_names(void **state)
{
	static const char *const pairs[][2] = {
		{"_ZN3geo5Shape4areaEv", "geo::Shape::area()"},
		{"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
		{"_Z4worki.cold", "work(int) [clone .cold]"},
		{"_Znwm@plt", "operator new(unsigned long)@plt"},
		{"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
		{"_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"},
		{"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place<u8>"},
		{"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
		{"_D3app4workFiZv", "app.work(int)"},
		{"camlStdlib__List__map_123", "Stdlib.List.map_123"},
		{"camlMain.$2b$2b_45", "Main.++_45"},
		{"_Z11constrainedITkSt8integraliEvT_", "constrained<int>(int)"},
		{"_Z7deducedITnDaLi53EEvv", "deduced<53>()"},
		{"__solver_MOD_relax", "solver::relax"},
		{"_QMsolverFrelaxPinner", "solver::relax::inner"},
		{"P$DEMO_$$_SQ$DOUBLE$$DOUBLE", "DEMO.SQ"},
		{"SYSTEM$_$TINTERFACEDOBJECT_$__$$__ADDREF$$LONGINT", "SYSTEM.TINTERFACEDOBJECT._ADDREF"},
		{"P$P$_$TFOO_$_BAR$LONGINT$ANSISTRING_$$_INNER", "P.TFOO.BAR.INNER"},
		{"base_GHCziBase_zpzp_info", "GHC.Base.++"},
		{"containerszm0zi6zi7_DataziMapziInternal_zdwlookupzq_info", "Data.Map.Internal.$wlookup'"},
		{"Main_sat_s1Ab_info", "Main.sat_s1Ab"},
		{"?area@Shape@geo@@QEBANXZ", "geo::Shape::area"},
		{"??1?$Box@PEBD@@QEAA@XZ", "Box<char const *>::~Box<char const *>"},
		{"??BFlag@@QEBA_NXZ", "Flag::operator bool"},
		{"??BHook@@QEBAP6AHI@ZXZ", "Hook::operator int (*)(unsigned int)"},
		{"??_GShape@@UEAAPEAXI@Z", "Shape::`scalar deleting destructor'"},
		{"?run@?A0x1234abcd@@YAXXZ", "`anonymous namespace'::run"},
		{"??__Etable@app@@YAXXZ", "`dynamic initializer for 'app::table''"},
	};
	SCOPED(buffer) scratch = {0};
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		assert_string_equal(demangle(pairs[i][0], &scratch), pairs[i][1]);
}

static void other_names_stay(void **state)
{
	static const char *const names[] = {"",       "_",           "main",       "_Z",           "_ZN3",
	                                    "_Reset", "_DYNAMIC",    "caml_alloc", "camlCase",     "?",
	                                    "??0@",   "?a@9@",       "?a",         "SSL_get_info", "png_Get_info",
	                                    "_info",  "uv__io_poll", "_Quit",      "__a_MOD_"};
	SCOPED(buffer) scratch = {0};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_ptr_equal(demangle(names[i], &scratch), names[i]);
}

static void long_names_are_demangled(void **state)
{
	SCOPED(buffer) name = {0};
	SCOPED(buffer) scratch = {0};
	buffer_add_text(&name, "_ZN");
	for (int i = 0; i < 200; i++)
		buffer_add_text(&name, "9some_name");
	buffer_add_text(&name, "Ev");
	assert_int_equal(strlen(demangle(name.data, &scratch)), 200 * strlen("some_name::"));
}

// Each level names the one before it twice.
static void names_that_explode_stay_mangled(void **state)
{
	SCOPED(buffer) itanium = {0};
	SCOPED(buffer) scratch = {0};
	buffer_add_text(&itanium, "_Z1f1PIiiE");
	for (const char *level = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *level; level++)
		buffer_format(&itanium, "S_IS%c_S%c_E", *level, *level);
	assert_ptr_equal(demangle(itanium.data, &scratch), itanium.data);

	SCOPED(buffer) msvc = {0};
	buffer_add_text(&msvc, "?f@");
	for (int i = 0; i < 28; i++)
		buffer_add_text(&msvc, "?$P@U");
	buffer_add_text(&msvc, "X@");
	for (int i = 0; i < 28; i++)
		buffer_add_text(&msvc, "@U1@@");
	buffer_add_text(&msvc, "@YAXXZ");
	assert_ptr_equal(demangle(msvc.data, &scratch), msvc.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readable_names),
		cmocka_unit_test(other_names_stay),
		cmocka_unit_test(long_names_are_demangled),
		cmocka_unit_test(names_that_explode_stay_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
