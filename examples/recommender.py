"""Trains a recommender with sparse updates, in Penlight and then in PyTorch.

The data is who imports what in PyTorch's own Python files: a file is a user, and the modules that
it imports are the items that it likes. One import of each file is held out, to be ranked.
"""

import copy
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import penlight
import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 32
BATCH_SIZE = 256
NEGATIVES = 20
STEPS = 1500
RATE = 0.01
Batch = tuple[Tensor, Tensor]


class Recommender(nn.Module):
    def __init__(self, users: int, items: int) -> None:
        super().__init__()
        self.users = nn.Embedding(users, WIDTH, sparse=True)
        self.items = nn.Embedding(items, WIDTH, sparse=True)
        self.appeal = nn.Embedding(items, 1, sparse=True)
        for table in self.parameters():
            nn.init.normal_(table, std=0.05)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """The scores of [batch, candidates] items, each row for one user."""
        fit = (self.users(users)[:, None] * self.items(items)).sum(2)
        scores: Tensor = fit + self.appeal(items)[..., 0]
        return scores


def read_likes() -> tuple[Tensor, Tensor]:
    """Pairs of a user and an item: those to train on, and one of each user's to test on."""
    numbers: dict[str, int] = {}
    trained: list[tuple[int, int]] = []
    held_out: list[tuple[int, int]] = []
    for path in sorted(Path(torch.__file__).parent.rglob("*.py")):
        names = re.findall(r"^(?:from|import) (\w[\w.]*)", path.read_text("utf-8"), re.MULTILINE)
        liked = [numbers.setdefault(name, len(numbers)) for name in dict.fromkeys(names)]
        if len(liked) >= 5:
            user = len(held_out)
            held_out.append((user, liked.pop(int(torch.randint(len(liked), ())))))
            trained += [(user, item) for item in liked]
    return torch.tensor(trained), torch.tensor(held_out)


def batches(likes: Tensor, items: int) -> Iterator[Batch]:
    """The first candidate of each row is liked, and the others are drawn at random."""
    random = torch.Generator().manual_seed(1)
    for _ in range(STEPS):
        users, liked = likes[torch.randint(len(likes), (BATCH_SIZE,), generator=random)].T
        others = torch.randint(items, (BATCH_SIZE, NEGATIVES), generator=random)
        yield users, torch.cat([liked[:, None], others], 1)


def hit_rate(
    score: Callable[[Tensor, Tensor], Tensor], likes: Tensor, held_out: Tensor, items: int
) -> float:
    """How often the held-out item is among the ten best that the user does not have yet."""
    users, wanted = held_out.T
    scores = score(users, torch.arange(items).expand(len(users), items)).clone()
    scores[likes[:, 0], likes[:, 1]] = -torch.inf
    return float((scores.topk(10).indices == wanted[:, None]).any(1).float().mean())


def main() -> None:
    torch.manual_seed(0)
    likes, held_out = read_likes()
    items = int(torch.cat([likes, held_out])[:, 1].max()) + 1
    print(f"{len(held_out)} users, {items} items, {len(likes)} likes")
    popularity = likes[:, 1].bincount(minlength=items).float()
    baseline = hit_rate(lambda _, candidates: popularity[candidates], likes, held_out, items)
    print(f"the most popular items: hit rate {baseline:.1%}")

    model = Recommender(len(held_out), items)
    first = torch.zeros(BATCH_SIZE, dtype=torch.int64)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "recommender.pt2"
        auto = torch.export.Dim.AUTO
        example = next(batches(likes, items))
        penlight.export(copy.deepcopy(model), example, path, dynamic_shapes=[[auto], [auto, auto]])
        module = penlight.TrainingModule.load(path, loss="cross_entropy")
        optimizer = penlight.SparseAdam(module.named_parameters(), lr=RATE)
        start = time.perf_counter()
        for batch in batches(likes, items):
            module.step(optimizer, *batch, first)
        seconds = time.perf_counter() - start
        ours = hit_rate(lambda *x: torch.from_numpy(module.forward(*x)[0]), likes, held_out, items)
        print(f"Penlight: hit rate {ours:.1%}, in {seconds:.1f} s")

    reference: torch.optim.Optimizer = torch.optim.SparseAdam(model.parameters(), lr=RATE)
    start = time.perf_counter()
    for batch in batches(likes, items):
        reference.zero_grad()
        torch.autograd.backward(F.cross_entropy(model(*batch), first))
        reference.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        print(
            f"PyTorch: hit rate {hit_rate(model, likes, held_out, items):.1%}, in {seconds:.1f} s"
        )


if __name__ == "__main__":
    main()
