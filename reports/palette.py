"""One colour per meaning, everywhere. From Okabe and Ito's palette for colour-blind readers."""

BOUND_COLOURS = {
    "memory": "#D55E00",
    "movement": "#E69F00",
    "compute": "#0072B2",
    "overhead": "#CC79A7",
    "host": "#009E73",
    "unknown": "#8C8C8C",
    "unattributed": "#C4C4C4",
}
