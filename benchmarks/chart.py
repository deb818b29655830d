"""The ratios as a chart: a row for each workload, and a mark for each program on a logarithmic axis."""

import math

SERIES = {
    "kernels": ("CUDA Fortran", "#0072b2"),
    "openacc": ("OpenACC", "#009e73"),
    "cuf-loops": ("!$cuf loops", "#e69f00"),
    "gcc": ("GCC's OpenACC", "#777777"),
}
LEFT, TOP, ROW, OCTAVE = 90, 40, 30, 70


def svg(workloads: list[str], ratios: dict[str, dict[str, float]]) -> str:
    shown = [(ratios[program], *SERIES[program]) for program in SERIES if program in ratios]
    largest = max(own[name] for own, _, _ in shown for name in workloads)
    octaves = range(-1, max(math.ceil(math.log2(largest)), 6) + 1)
    bottom = TOP + ROW * len(workloads)

    def x(ratio: float) -> float:
        return round(LEFT + OCTAVE * (math.log2(ratio) - octaves[0]), 1)

    def text(across: float, down: float, anchor: str, words: str) -> str:
        return f'<text x="{across}" y="{down}" text-anchor="{anchor}">{words}</text>'

    def mark(across: float, down: float, colour: str) -> str:
        return f'<circle cx="{across}" cy="{down}" r="4" fill="{colour}"/>'

    right = x(2.0 ** octaves[-1])
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 30}" height="{bottom + 45}" '
            'font-family="sans-serif" font-size="13">'
        ),
        '<rect width="100%" height="100%" fill="white"/>',
        text((LEFT + right) / 2, bottom + 36, "middle", "time over that of tuned CUDA C++"),
    ]
    for ratio in (2.0**octave for octave in octaves):
        parts.append(f'<path d="M{x(ratio)} {TOP}V{bottom}" stroke="{"black" if ratio == 1 else "#ddd"}"/>')
        parts.append(text(x(ratio), bottom + 16, "middle", f"{ratio:g}"))
    for row, name in enumerate(workloads):
        top = TOP + ROW * row
        parts += [f'<path d="M{LEFT} {top}H{right}" stroke="#eee"/>', text(LEFT - 8, top + 19, "end", name)]
        parts += [mark(x(own[name]), top + 6 * place + 6, colour) for place, (own, _, colour) in enumerate(shown)]
    for place, (_, title, colour) in enumerate(shown):
        parts += [mark(LEFT + 125 * place, 20, colour), text(LEFT + 125 * place + 9, 24, "start", title)]
    return "\n".join([*parts, "</svg>\n"])
