#set document(title: [$title$])
#set text(font: "Libertinus Serif", size: 10.5pt, lang: "en")
#set par(justify: true, leading: 0.6em, spacing: 1em)
#set list(spacing: 0.8em)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.5em, below: 0.8em)
#show heading: set par(justify: false)
#show heading.where(level: 1): set text(size: 13.5pt)
#show heading.where(level: 2): set text(size: 11.5pt)
#show link: set text(fill: rgb("#08508A"))

// An interval stays on one line.
#show regex("\\[[−0-9.,]+, [−0-9.,]+\\]"): box

// A long name may break anywhere, so that it never overprints its neighbour.
#let breakable(word) = word.text.clusters().map(box).join()
#show regex("[[!-~]--[/-]]{45,}"): breakable

#set table(inset: (x: 4.5pt, y: 3.2pt), stroke: none)
#set table.hline(stroke: 0.4pt)
#show table: set text(size: 8.8pt, hyphenate: false)
#show table: set par(justify: false, leading: 0.45em)
#show table: it => block(stroke: (y: 0.8pt), it)
#set table.cell(breakable: false)
#show table.cell: it => {
  show regex("[A-Za-z0-9_.=]{21,}"): breakable
  it
}
#show figure: set block(above: 1.4em, below: 1.4em)
// A long table must run over pages, or it overprints itself; a short one is kept whole.
#show figure.where(kind: "quarto-float-tbl"): set block(breakable: true)
#show figure.where(kind: "quarto-float-tbl"): it => context {
  block(width: 100%, breakable: measure(it, width: 6.5in).height > 2.8in, it)
}
#show figure.caption: it => block(sticky: it.position == top, width: 100%, align(left, text(size: 9.2pt)[
  #strong[#it.supplement #context it.counter.display(it.numbering).] #it.body
]))
#show quote.where(block: true): it => block(
  stroke: (left: 1.5pt + luma(200)), inset: (left: 10pt, y: 3pt), text(size: 9.6pt, it.body),
)
// As Quarto's own, but a long one runs over pages.
#let callout(body: [], title: [], icon_color: black, ..rest) = context {
  set text(size: 9.6pt)
  set par(spacing: 0.95em)
  block(
    width: 100%, inset: (x: 9pt, y: 7pt), above: 1.1em, below: 1.1em,
    breakable: measure(body, width: 6.2in).height > 3in,
    fill: icon_color.lighten(93%), stroke: (left: 2pt + icon_color),
    block(sticky: true, strong(title)) + body,
  )
}
#let interval(short, body) = text(size: 0.9em, fill: luma(70), box(inset: (right: short * 0.5em), body))
#let fixed-width(body) = text(font: "DejaVu Sans Mono", size: 0.8em, body)
#let lead-in(body) = block(sticky: true, below: 0.6em, body)
#let plain-caption(body) = block(sticky: true, above: 1.4em, below: 0.7em, text(size: 9.2pt, body))
#let uncounted(body) = context {
  show table: it => align(center, it)
  block(width: 100%, above: 1.4em, below: 1.4em, breakable: measure(body, width: 6.5in).height > 2.8in, body)
}
#let listing(body) = block(width: 100%, fill: luma(246), inset: 7pt, {
  set text(font: "DejaVu Sans Mono", size: 7.8pt, hyphenate: false)
  set par(justify: false, leading: 0.5em)
  show strong: it => highlight(fill: rgb("#FCE9B8"), it)
  body
})

#align(center)[
  #set par(justify: false)
  #block(below: 1.1em, text(size: 18pt, weight: "bold", hyphenate: false)[$title$])
$for(by-author)$
  #box(inset: (x: 0.7em, y: 0.1em))[$it.name.literal$]
$endfor$

  #text(size: 9.6pt, fill: luma(80))[$subtitle$]
]
#v(0.6em)
