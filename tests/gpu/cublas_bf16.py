"""Prints the FLOP/s that cuBLAS sustains in bf16 over the last third of SECONDS, through PyTorch."""

import statistics
import sys
import time

import torch

SIZE = 8192
PRODUCTS = 25


def main():
    left, right = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    product = left @ right.T
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    rates = []
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        start.record()
        for _ in range(PRODUCTS):
            torch.matmul(left, right.T, out=product)
        stop.record()
        stop.synchronize()
        rates.append(2 * SIZE**3 * PRODUCTS / (start.elapsed_time(stop) / 1000))
    exact = left[:8].cpu().double() @ right.cpu().double().T
    assert (product[:8].cpu() - exact).norm() < 0.01 * exact.norm()
    print(statistics.median(rates[2 * len(rates) // 3 :]))


if __name__ == "__main__":
    main()
