"""Whether a photo has a clear subject, and where: the first half of Berg and Berg's method. Start at `saliency`.

A layout is one guess at where the subject is: a box on a 16 by 16 grid, with the rest as background. `layout_cues`
measures every layout of a photo, `saliency` weighs them, and `outline` refines the likeliest box. Apart from those,
`flaws` scores what is wrong with a photo.

"The poster" is Berg and Berg's "Finding Iconic Images".
"""
