// Pandoc's template for the PDF. floats.lua has already numbered everything.
#let caption(body, ..how) = block(width: 100%, ..how, align(left, text(size: 9.2pt, body)))
#let captioned-picture(picture, said) = block(width: 100%, breakable: false, above: 1.3em, below: 1.3em, {
  align(center, picture)
  caption(said, above: 0.7em)
})
// A long table runs over pages, and a short one is kept whole.
#let captioned-table(long, grid, said) = block(
  width: 100%, above: 1.3em, below: 1.3em, breakable: long, {
    caption(said, sticky: true, below: 0.7em)
    align(center, grid)
  },
)
#let interval(short, body) = text(size: 0.9em, fill: luma(70), box(inset: (right: short * 0.5em), body))
#let lead(body) = block(sticky: true, below: 0.6em, body)
#let listing(body) = block(width: 100%, fill: luma(246), inset: 7pt, {
  set text(font: "DejaVu Sans Mono", size: 7.8pt, hyphenate: false)
  set par(justify: false, leading: 0.5em)
  show strong: it => highlight(fill: rgb("#FCE9B8"), it)
  body
})
#set page(numbering: "1")

$typst-show.typ()$
#set heading(numbering: none)

$body$
