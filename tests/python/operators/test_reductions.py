"""Operators that combine many elements: reductions, scans, sorts and products."""

import torch
from comparison import assert_matches_torch, rows

TIES = torch.tensor([[1.0, 3, 3, 0], [2, 2, 0, 0], [5, 4, 5, 5]], requires_grad=True)
WITH_NAN = torch.tensor([[1, float("nan"), 3], [2, 0, -1]])
WHOLE = torch.tensor([[3, -1, 0], [2, 5, 2]], dtype=torch.int32)


def along(names, *axes, **options):
    return lambda x: [getattr(x, name)(*axes, **options) for name in names.split()]


def einsum(equation, *shapes):
    return (lambda *operands: torch.einsum(equation, *operands), *shapes)


@rows(
    {
        "of all": (along("sum mean prod max min var std norm argmax median"), (3, 4, 5)),
        "of one axis": (along("sum mean prod max min var std argmin median", 1), (3, 4, 5)),
        "of two axes": (along("sum mean amax var logsumexp", (0, -1), keepdim=True), (3, 4, 5)),
        "of no axes": (along("sum mean prod amax max argmax cumsum sort", 0), ()),
        "of long rows": (along("sum mean var amax argmax", 1), (3, 4099)),
        "of integers": (along("sum prod amax argmax any all cumsum sort", 1), WHOLE),
        "ties": (along("max min amax amin argmax prod cumprod cummax cummin mode", 1), TIES),
        "NaN": (along("max argmin amax nansum nanmean median nanmedian sort cummax", 1), WITH_NAN),
        "corrections": (lambda x: [torch.var_mean(x, 0, correction=0), x.std(False)], (4, 3)),
        "norms": (lambda x: [x.norm(p, 1) for p in (0, 1, 2, 3, 0.5, float("inf"))], (3, 4)),
        "no spread": (lambda x: [x.norm(), x.std()], torch.zeros(3, requires_grad=True)),
        "scans": (along("cumsum cumprod cummax logcumsumexp", 1), (2, 7, 3)),
        "diff": (lambda x: x.diff(2, 0, prepend=x), (3, 2)),
        "sorts": (lambda x: [x.sort(0, True), x.argsort(), x.topk(2), x.kthvalue(2, 0)], (4, 5)),
        "quantile": (lambda x: x.quantile(0.3, 1), (3, 8)),
        "searches": (lambda x, b: torch.bucketize(x, b.sort().values), (4, 5), (7,)),
    }
)
def test_reductions_match_pytorch(row):
    assert_matches_torch(*row)


@rows(
    {
        "vectors": (torch.matmul, (5,), (5,)),
        "vector by batch": (torch.matmul, (4,), (2, 4, 3)),
        "batch by matrix": (torch.matmul, (2, 3, 4), (4, 5)),
        "broadcast batches": (torch.matmul, (2, 1, 3, 4), (5, 4, 2)),
        "past one tile": (torch.mm, (67, 131), (131, 53)),
        "integers": (lambda x: x @ x.T, WHOLE),
        "addmm": (lambda c, a, b: c.addmm(a, b, beta=0.5, alpha=2), (5,), (3, 4), (4, 5)),
        "baddbmm": (torch.baddbmm, (2, 1, 5), (2, 3, 4), (2, 4, 5)),
        "outer": (torch.outer, (3,), (4,)),
        "kron": (torch.kron, (2, 3), (2,)),
        "cross": (torch.linalg.cross, (2, 3), (1, 3)),
        "tensordot": (lambda a, b: torch.tensordot(a, b, ([2, 0], [0, 1])), (2, 3, 4), (4, 2, 5)),
        "einsum of attention": einsum("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4)),
        "einsum with dots": einsum("...ij,...j", (2, 1, 3, 4), (5, 4)),
        "einsum of three": einsum("bi,oij,bj->bo", (2, 3), (5, 3, 4), (2, 4)),
        "einsum of a diagonal": einsum("iij->j", (3, 3, 2)),
    }
)
def test_products_match_pytorch(row):
    assert_matches_torch(*row)
