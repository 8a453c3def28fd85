"""The VAE topic models in eager PyTorch: the twin of models/vae.

Given a gpufit binary, it times both on one GPU and prints a Markdown table. The
GPU kit runs this file alone, so it imports nothing from its folder. With
--gradients it writes the weights, batch, noise, loss and gradients of one step
of each model, which the tests of models/vae/autodiff must reproduce.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as f

MODELS = ("prodlda", "nvdm", "etm", "nbvae")
TOPICS, HIDDEN, BATCH, RATE, KEEP, MOMENTUM = 50, 100, 200, 0.005, 0.8, 0.05


class Twin:
    """A network whose weights have the names and shapes of the model file's members."""

    def __init__(self, model: str, totals: Tensor, topics: int = TOPICS, hidden: int = HIDDEN) -> None:
        self.model, self.topics, self.hidden = model, topics, hidden
        self.prior = 1 - 1 / topics if model in ("prodlda", "nbvae") else 1.0
        words = len(totals)

        def uniform(rows: int, cols: int, inputs: int) -> Tensor:
            return (2 * torch.rand(rows, cols) - 1) / math.sqrt(inputs)

        w = {
            "encoder_input": uniform(words, hidden, words),
            "encoder_input_bias": torch.zeros(hidden),
            "encoder_hidden": uniform(hidden, hidden, hidden),
            "encoder_hidden_bias": torch.zeros(hidden),
            "posterior": uniform(hidden, 2 * topics, hidden),
            "posterior_scale": torch.ones(2 * topics),
            "posterior_shift": torch.zeros(2 * topics),
            "posterior_moments": torch.ones(2, 2 * topics),
            "decoder_shift": (totals + 0.5).log(),
        }
        if model == "etm":
            w |= {"word_embeddings": uniform(words, hidden, hidden), "topic_embeddings": uniform(hidden, topics, hidden)}
        else:
            w |= {"decoder": uniform(words, topics, topics), "decoder_scale": torch.ones(words), "decoder_moments": torch.ones(2, words)}
        if model == "nbvae":
            w["log_size"] = torch.zeros(words)
        fixed = ("_moments", "_scale") if model == "prodlda" else ("_moments",)
        self.w = {name: value.to(totals).requires_grad_(not name.endswith(fixed)) for name, value in w.items()}

    def normalize(self, x: Tensor, name: str, training: bool = True) -> Tensor:
        moments = self.w[name + "_moments"]
        return f.batch_norm(x, moments[0], moments[1], self.w[name + "_scale"], self.w[name + "_shift"], training=training, momentum=MOMENTUM)

    def encode(self, x: Tensor) -> Tensor:
        w = self.w
        h = f.softplus(torch.addmm(w["encoder_input_bias"], x.log1p(), w["encoder_input"]))
        return f.softplus(torch.addmm(w["encoder_hidden_bias"], h, w["encoder_hidden"]))

    def losses(self, x: Tensor, weight: float, noise: Tensor, masks: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """Return each row's negative ELBO, with that weight on its KL term. Without masks, dropout draws its own."""
        w, h = self.w, self.encode(x)
        h = h * masks[0] if masks else f.dropout(h, 1 - KEEP)
        mean, log_variance = self.normalize(h @ w["posterior"], "posterior").chunk(2, 1)
        divergence = ((log_variance.exp() + mean.square()) / self.prior - log_variance + (math.log(self.prior) - 1)).sum(1) / 2
        code = mean + noise * (log_variance / 2).exp()
        if self.model != "nvdm":
            code = code.softmax(1)
        if self.model == "prodlda":
            code = code * masks[1] if masks else f.dropout(code, 1 - KEEP)
        return weight * divergence - self.log_likelihoods(x, code)

    def log_likelihoods(self, x: Tensor, code: Tensor) -> Tensor:
        w = self.w
        if self.model == "etm":
            topics = (w["topic_embeddings"].T @ w["word_embeddings"].T + w["decoder_shift"]).softmax(1)
            return (x * (code @ topics).log()).sum(1)
        log_p = self.normalize(code @ w["decoder"].T, "decoder").log_softmax(1)
        if self.model != "nbvae":
            return (x * log_p).sum(1)
        logits = log_p + x.sum(1, keepdim=True).log() - w["log_size"]
        return torch.distributions.NegativeBinomial(w["log_size"].exp(), logits=logits, validate_args=False).log_prob(x).sum(1)

    def ranks(self, x: Tensor) -> Tensor:
        """Return ProdLDA's components, up to a factor for each topic, given the training counts."""
        mean, variance = self.w["decoder_moments"]
        effects = (self.w["decoder"].detach().T - mean) / (variance + 1e-5).sqrt()
        affinities = (1.5 * effects / effects.square().mean().sqrt()).softmax(0)
        posterior = self.normalize(self.encode(x) @ self.w["posterior"], "posterior", training=False)
        claims, present = posterior.detach()[:, : self.topics].softmax(1).square(), (x > 0).to(x)
        p = affinities * (claims.T @ (present / (claims @ affinities)))
        p /= p.sum(1, keepdim=True)
        return p * (p * present.sum() / present.sum(0).clamp(min=1)).log().clamp(min=0.01)


def train(twin: Twin, x: Tensor, passes: int) -> tuple[float, float]:
    """Train on dense rows that are already on the device. Return the rows a second after the first pass, and the last ELBO per token."""
    torch.set_flush_denormal(True)  # or the CPU slows down as the moments of rare words decay
    optimiser = torch.optim.Adam([w for w in twin.w.values() if w.requires_grad], lr=RATE, fused=True)
    batches, step, times, elbo = math.ceil(len(x) / BATCH), 0, [], 0.0
    for _ in range(passes):
        total = x.new_zeros(())
        for rows in torch.randperm(len(x), device=x.device).tensor_split(batches):
            step += 1
            weight = min(1.0, step / (min(20, math.ceil(passes / 4)) * batches))
            loss = twin.losses(x[rows], weight, torch.randn(len(rows), twin.topics, device=x.device)).sum()
            optimiser.zero_grad()
            (loss / BATCH).backward()
            optimiser.step()
            total += loss.detach()
        elbo = -total.item()  # waits for the device
        times.append(time.perf_counter())
    return len(x) * (passes - 1) / (times[-1] - times[0]), elbo / x.sum().item()


def one_step(model: str, rows: int, words: int, topics: int, hidden: int) -> dict[str, Any]:
    """Return a step's inputs, rounded so that they are short, and its results in float64."""
    x = torch.poisson(torch.rand(rows, words).double() ** 4 * 3)
    x[:, 0] += 1
    twin = Twin(model, x.sum(0), topics, hidden)
    for value in twin.w.values():
        value.data = (value.data + 0.3 * torch.rand_like(value)).round(decimals=2)
    noise = torch.randn(rows, topics).double().round(decimals=2)
    masks = (torch.rand(rows, hidden) < KEEP).double() / KEEP, (torch.rand(rows, topics) < KEEP).double() / KEEP

    def flat(*tensors: Tensor) -> list[float]:
        return [float(f"{v:.7g}") for t in tensors for v in t.flatten().tolist()]

    step = {"model": model, "words": words, "topics": topics, "hidden": hidden, "prior": twin.prior, "weight": 0.7, "counts": flat(x)}
    step |= {"noise": flat(noise), "masks": flat(*masks), "weights": {name: flat(value) for name, value in twin.w.items()}}
    losses = twin.losses(x, 0.7, noise, masks)
    losses.mean().backward()
    return step | {"losses": flat(losses), "gradients": {name: flat(value.grad) for name, value in twin.w.items() if value.grad is not None}}


def write_gradients(path: Path, rows: int, words: int, topics: int, hidden: int) -> None:
    torch.manual_seed(0)
    path.write_text(json.dumps([one_step(model, rows, words, topics, hidden) for model in MODELS], separators=(",", ":")) + "\n")


def generated(rows: int, words: int, path: Path) -> Tensor:
    """Write documents of 100 tokens, each from one of some Zipfian topics, as a UCI bag of words, and return their counts."""
    rng = np.random.default_rng(0)
    ranks = np.exp(rng.uniform(0, math.log(words), (rows, 100))).astype(np.int64)
    tokens = torch.from_numpy((ranks + rng.integers(TOPICS, size=(rows, 1)) * (words // TOPICS)) % words)
    x = torch.zeros(rows, words).scatter_add_(1, tokens, torch.ones(rows, 100))
    lines = [f"{d + 1} {w + 1} {n:.0f}\n" for (d, w), n in zip(x.nonzero().tolist(), x[x > 0].tolist(), strict=True)]
    path.write_text(f"{rows}\n{words}\n{len(lines)}\n" + "".join(lines))
    return x


def time_gpufit(binary: str, model: str, path: Path, passes: int, on_cpu: bool) -> float:
    device = ["--device", "cpu"] if on_cpu else ["--gpu-only"]
    command = [binary, "bench", model, str(path), "-k", str(TOPICS), "--batch", str(BATCH), "--iters", str(passes), "--json", *device]
    return float(json.loads(subprocess.check_output(command))["runs"][-1]["rows_per_second"])


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("gpufit", nargs="?", help="a binary with GPU support")
    p.add_argument("--rehearse", action="store_true", help="run small sizes on the CPU, to try the script")
    p.add_argument("--gradients", type=Path, help="write one small step of each model here, and time nothing")
    args = p.parse_args()
    if args.gradients:
        write_gradients(args.gradients, 6, 9, 3, 5)
        return
    if not args.gpufit:
        p.error("name a gpufit binary, or give --gradients")
    rows, sizes, passes = (450, (200,), 2) if args.rehearse else (10_000, (2000, 20_000), 6)
    print("| Model | Words | gpufit, documents/s | PyTorch, documents/s | Speed-up (target 3x) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for words in sizes:
            path = Path(folder, "docword.txt")
            x = generated(rows, words, path).to("cpu" if args.rehearse else "cuda")
            for model in MODELS:
                ours, (theirs, _) = time_gpufit(args.gpufit, model, path, passes, args.rehearse), train(Twin(model, x.sum(0)), x, passes)
                print(f"| {model} | {words:,} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
