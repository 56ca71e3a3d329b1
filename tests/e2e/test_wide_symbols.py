"""Names from the compilers of Fortran, Ada and Pascal, with debug information and without."""
import re
from pathlib import Path

import pytest

from harness import run, tool
from symbols import compare_symbols, symbolize

FORTRAN = {"demo.f90": """
module solver
contains
  subroutine relax()
    print *, 1
  end subroutine
end module
program demo
  use solver
  call relax()
end
"""}
ADA = {
    "shapes.ads": 'package Shapes is\n function Twice (X : Integer) return Integer;\n'
                  ' function "+" (X : Boolean) return Boolean;\nend Shapes;\n',
    "shapes.adb": 'package body Shapes is\n function Twice (X : Integer) return Integer is (2 * X);\n'
                  ' function "+" (X : Boolean) return Boolean is (X);\nend Shapes;\n',
    "demo.adb": "with Shapes;\nprocedure Demo is I : Integer := Shapes.Twice (3); begin null; end;\n",
}
PASCAL = {"demo.pas": """{$mode objfpc}
program demo;
type TShape = class procedure Draw(x: longint); end;
procedure TShape.Draw(x: longint); procedure Inner; begin writeln(x); end; begin Inner; end;
begin TShape.Create.Draw(1); end.
"""}


@pytest.mark.parametrize("has_dwarf", [True, False])
@pytest.mark.parametrize("sources, command, expected", [
    (FORTRAN, "gfortran -g demo.f90 -o demo", {"solver::relax"}),
    (ADA, "gnatmake -q -g demo", {"demo", "shapes.twice", 'shapes."+"'}),
    (PASCAL, "fpc -g demo.pas", {"DEMO.TSHAPE.DRAW", "DEMO.TSHAPE.DRAW.INNER"}),
], ids=["fortran", "ada", "pascal"])
def test_names(sources, command, expected, has_dwarf):
    for name, text in sources.items():
        Path(name).write_text(text)
    run(tool(command.split()[0]), *command.split()[1:])
    if not has_dwarf:
        run("strip", "--strip-debug", "demo")
    base = compare_symbols.image_base("demo")
    addresses = {int(at, 16) - base for at in re.findall(r"(\w+) [Tt] ", run("nm", "demo").stdout)}
    assert expected <= {frames[-1].name for frames in symbolize("demo", sorted(addresses)).values() if frames}
