"""The PSNR that the papers report, under the names of our configs."""


def _by_sigma(*psnr: float) -> dict[int, float]:
    return dict(zip((5, 25, 50, 100)[-len(psnr) :], psnr, strict=True))


ADVERSARIAL = {
    "celeba": {  # Tables 5 to 9.
        "div2k": _by_sigma(28.85, 27.41, 26.54, 24.90),
        "div2k_l1": _by_sigma(28.75, 25.62, 25.40, 24.83),
        "div2k_l2": _by_sigma(27.15, 26.48, 24.39),
        "div2k_l2_adversarial": _by_sigma(26.22, 26.35, 24.18),
        "div2k_residual": _by_sigma(31.67, 27.45, 26.85, 24.79),
        "div2k_unet": _by_sigma(31.28, 27.23, 26.06, 22.67),
        "div2k_unet_residual": _by_sigma(31.65, 26.92, 25.54, 21.49),
        "div2k_dncnn": _by_sigma(31.23, 25.78, 24.77, 20.26),
        "div2k_wgan": _by_sigma(31.30, 26.12, 25.15, 24.23),
        "div2k_ffdnet": _by_sigma(28.66, 26.95, 26.30, 24.39),
    },
    "div2k": {  # Table 10.
        "div2k": _by_sigma(32.88, 26.01, 23.48, 21.52),
        "div2k_unet": _by_sigma(32.54, 26.27, 23.41, 21.15),
        "div2k_dncnn": _by_sigma(33.32, 25.61, 22.92, 20.66),
        "div2k_wgan": _by_sigma(32.50, 25.27, 22.71, 20.43),
        "div2k_ffdnet": _by_sigma(25.90, 24.39, 21.97, 19.15),
    },
}

# Tables 2 and 3, level by level.
SIGNAL_DEPENDENT: dict[str, dict[str, tuple[float, ...]]] = {
    "set12": {
        "bsd500": (33.50, 31.52, 29.95),
        "bsd500_three_blocks": (28.67,),
        "bsd500_no_blocks": (29.61,),
        "bsd500_no_preliminary": (31.24,),
        "bsd500_eq14": (),
        "bsd500_kpn": (30.96, 29.82, 28.59),
        "bsd500_cbdnet": (33.53, 30.88, 28.79),
        "bsd500_srnet": (33.11, 31.16, 29.28),
        "bsd500_wcnn": (32.91, 31.23, 29.57),
    },
    "kodak": {
        "bsd500": (35.65, 33.63, 31.46),
        "bsd500_kpn": (31.98, 30.57, 29.45),
        "bsd500_cbdnet": (35.71, 31.86, 29.79),
        "bsd500_srnet": (34.95, 32.44, 30.07),
        "bsd500_wcnn": (34.71, 32.93, 30.48),
    },
    "mcmaster": {
        "bsd500": (34.31, 33.25, 31.03),
        "bsd500_kpn": (32.69, 31.09, 29.76),
        "bsd500_cbdnet": (34.34, 31.51, 29.84),
        "bsd500_srnet": (33.76, 31.73, 30.42),
        "bsd500_wcnn": (33.65, 31.92, 30.78),
    },
}
