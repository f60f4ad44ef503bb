"""Draws curves against message size, as SVG."""

import math
from pathlib import Path

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 400, 60, 110, 40, 40
COLOURS = ["#0072b2", "#009e73", "#cc79a7", "#e69f00", "#000000"]


def size_label(power: int) -> str:
    return f"{2 ** (power % 10)} {['B', 'KiB', 'MiB'][power // 10]}"


def draw(path: Path, title: str, curves: dict[str, dict[int, float]]) -> None:
    """The sizes are on a logarithmic axis, and the values on a linear one from 0."""
    powers = [math.log2(size) for curve in curves.values() for size in curve]
    first, last = min(powers), max(powers)
    highest = max(value for curve in curves.values() for value in curve.values())
    decade = 10.0 ** math.floor(math.log10(highest))
    tick = decade / 2 if highest < 3 * decade else decade
    ticks = math.ceil(highest / tick)

    def x(power: float) -> int:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * (power - first) / (last - first))

    def y(value: float) -> int:
        return round(HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * value / (ticks * tick))

    def text(at_x: int, at_y: int, words: str, anchor: str, colour: str = "#333") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(LEFT, 22, title, "start")]
    for value in (each * tick for each in range(ticks + 1)):
        parts.append(f'<path d="M{LEFT} {y(value)}H{WIDTH - RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(value) + 4, f"{value:g}", "end"))
    for power in range(math.ceil(first), math.floor(last) + 1, 2):
        parts.append(text(x(power), HEIGHT - BOTTOM + 20, size_label(power), "middle"))
    for index, (name, curve) in enumerate(curves.items()):
        points = " ".join(f"{x(math.log2(size))},{y(value)}" for size, value in curve.items())
        colour = COLOURS[index]
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(text(WIDTH - RIGHT + 12, TOP + 20 * index + 4, name, "start", colour))
    frame = f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>", ""]
    path.write_text("\n".join(lines))
