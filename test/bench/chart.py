"""The page of figures as bars: each row's peer's time over gpukit's, on a logarithmic scale."""

import math
import re
from html import escape

ONE, DECADE, STEP = 660, 130, 16


def draw(page):
    parts, y = [], 24
    for section in page.split("\n## ")[1:]:
        rows = [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| ")]
        rows = [row for row in rows if re.fullmatch(r"[\d.]+x", row[3]) and re.search(r"\d m?s", row[2])]
        if rows:
            y += 2 * STEP
            parts.append(f'<text x="8" y="{y}" font-weight="bold">{escape(section.splitlines()[0])}</text>')
        for work, _, peer, result in rows:
            y += STEP
            length = DECADE * math.log10(float(result[:-1]))
            colour = "#0072b2" if length >= 0 else "#d55e00"
            label = escape(result + " " + re.sub(r"`|,? [\d.]+ m?s.*", "", peer))
            parts += [
                f'<text x="20" y="{y}">{escape(work.replace("`", "")[:84])}</text>',
                f'<rect x="{ONE + min(length, 0):.0f}" y="{y - 10}" '
                f'width="{abs(length) + 1:.0f}" height="11" fill="{colour}"/>',
                f'<text x="{ONE + max(length, 0) + 6:.0f}" y="{y}">{label}</text>',
            ]
    scale = [
        f'<path d="M{ONE + DECADE * power} 30V{y + 8}" stroke="#ddd"/>'
        f'<text x="{ONE + DECADE * power}" y="24" text-anchor="middle">{10**power}x</text>'
        for power in (0, 1, 2)
    ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="1150" height="{y + 20}" style="font: 12px sans-serif">'
    legend = '<text x="8" y="24">Blue: gpukit is faster than the peer or the ceiling. Orange: it is slower.</text>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', legend, *scale, *parts, "</svg>\n"])
