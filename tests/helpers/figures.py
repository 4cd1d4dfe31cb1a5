"""What the tests of figures share."""

import plb_cli

YFL = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-3, 1e-4, 1e-5)]


def legend(figure):
    return dict(
        zip((text.get_text() for text in figure.legends[0].get_texts()), figure.legends[0].legend_handles, strict=True)
    )
