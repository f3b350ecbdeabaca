import pytest

from pinsync.judge.missing_names import missing_names, unjudged
from pinsync.knowledge.names import PACKAGE_OF, NameTables
from pinsync.knowledge.names_calls import objection
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, FA4, QUACK
from pinsync.repository.code.scan import Code

USES_FRAGMENT = "import cutlass.cute as cute\nx = cute.make_fragment\n"
STORE = "from quack.copy_utils import get_smem_store_C\nget_smem_store_C({})\n"


@pytest.mark.parametrize(
    ("name", "replacement", "last"),
    [
        ("cutlass.cute.core.ThrMma", "cutlass.cute.ThrMma", "4.5.2"),
        ("cutlass.cute.make_fragment", "cutlass.cute.make_rmem_tensor", "4.5.2"),
        ("quack.activation.sub_packed_f32x2", "cutlass.cute.arch.sub_packed_f32x2", "0.6.4"),
    ],
)
def test_says_who_has_a_name_and_what_took_its_place(missing, name, replacement, last):
    (found,) = missing(name)
    assert (found.name, found.replacement) == (name, replacement)
    assert last in found.having
    assert not missing(name, "4.5.2,0.5.0")


def test_a_name_can_be_too_new(missing):
    (found,) = missing("from cutlass.utils.rubin_helpers import anything", "4.6.2,0.6.4")
    assert found.name == "cutlass.utils.rubin_helpers"
    assert "4.8.0" in found.having


def test_a_keyword_that_has_gone(missing):
    files = {"a.py": STORE.format("mma, smem, thread, arch=90")}
    (found,) = missing(files)
    assert (found.objection, found.location.line) == ("takes no keyword `arch`", 2)
    assert not missing(files, "4.4.2,0.3.11")


def test_a_position_that_has_gone(missing):
    arguments = "f(a, b), 'c, d', [x for x, y in z], lambda p, q: p, transpose=a == b"
    (found,) = missing({"a.py": STORE.format(arguments)})
    assert found.objection == "is given `transpose` both by position and by keyword"


def test_the_signature_is_the_real_one_and_not_the_manuals(missing):
    assert not missing("cutlass.utils.PersistentTileSchedulerParams(a, b)", "4.5.2,0.5.0")


@pytest.mark.parametrize(
    ("call", "signature", "said"),
    [
        ("2,c", "(a,b,*,c)", None),
        ("3", "(a,b=)", "takes 2 positional arguments at most, and is given 3"),
        ("3,z", "(a,*_,**)", None),
        ("0,a", "(a,/)", "takes no keyword `a`"),
        ("1,a", "(a,/,**)", None),
        ("1", "(a,*,c)", "needs the argument `c`"),
        ("1,res", "(op,res)|(op)", None),
        ("0,*", "(a,b)", None),
        ("1,**", "(a,*,c)", None),
    ],
)
def test_binding(call, signature, said):
    assert objection(call, signature) == said


def test_a_member_that_does_not_import(missing):
    found = missing({}, "4.6.2,0.6.4", flash_attn_4="4.0.0b15")
    assert {each.member for each in found} == {FA4}
    assert {(each.name, each.at_import) for each in found} >= {
        ("cutlass.cute.core.ThrMma", True),
        ("cutlass.cute.make_fragment", False),
    }


def test_a_members_branch_for_another_gpu(missing):
    (found,) = missing({}, "4.6.2,0.6.4", flash_attn_4="4.0.0b43")
    assert (found.name, found.at_import) == ("cutlass.utils.rubin_helpers", False)


def test_quack_is_a_member_too(missing):
    assert any(each.member == QUACK and each.at_import for each in missing({}, "4.6.0,0.5.0"))


def test_a_shim_in_the_repository_serves_a_member(missing):
    found = missing("cute.core.ThrMma = cute.ThrMma", "4.6.2,0.6.4", flash_attn_4="4.0.0b15")
    assert found
    assert "cutlass.cute.core.ThrMma" not in {each.name for each in found}


def test_what_is_not_the_installed_package_is_left_alone(missing):
    files = {
        "quack/__init__.py": "from quack.activation import sub_packed_f32x2\n",
        "3rdparty/cutlass/python/CuTeDSL/cutlass/base_dsl/dsl.py": USES_FRAGMENT,
        "3rdparty/cutlass/examples/old.py": USES_FRAGMENT,
    }
    assert not missing(files)


def test_absent_and_unknown_releases(tree, tables):
    code = Code(tree({"a.py": USES_FRAGMENT + "import quack.gemm_w4\n"}), tables)
    assert [each.package for each in missing_names({DSL: "4.8+local"}, code)] == [DSL]
    assert unjudged({DSL: "4.8.0"}, code) == []
    assert missing_names({DSL: "9.0"}, code) == []
    assert unjudged({DSL: "9.0", QUACK: "0.6.5"}, code) == [DSL]


def test_a_learned_table_joins_the_shipped_ones(tree, cache):
    census = {"cutlass": {"cute": ">cutlass.cute"}, "cutlass.cute": {"brand_new": ""}}
    NameTables(cache).learn("cutlass", "9.0", census)
    (cache / "names" / DSL / "9.1.names.gz").write_bytes(b"damaged")
    source = "import cutlass.cute as cute\ncute.brand_new\ncute.Tensor\n"
    code = Code(tree({"a.py": source}), NameTables(cache))
    assert [each.name for each in missing_names({DSL: "9.0"}, code)] == ["cutlass.cute.Tensor"]
    assert [each.having for each in missing_names({DSL: "4.8.0"}, code)] == [("9.0",)]
    assert unjudged({DSL: "9.1"}, code) == [DSL]


@pytest.mark.parametrize(("root", "oldest"), [("cutlass", (4, 4)), ("quack", (0, 3))])
def test_every_known_release_has_a_table(tables, root, oldest):
    known = {str(v) for v in Knowledge().versions(PACKAGE_OF[root]) if v.release >= oldest}
    assert known <= set(tables.releases(root))
    assert tables.member(FA4)[root] == tables.releases(root)
