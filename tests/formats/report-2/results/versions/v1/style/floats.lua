-- Numbers sections, figures and tables, resolves references to them, and lays out what Markdown
-- cannot say: spanning headings, intervals under their estimates, folds and page breaks.

local html, typst = FORMAT:match("html") ~= nil, FORMAT == "typst"
local WORDS = { fig = "Figure", tbl = "Table" }
local labels = {}

local function raw(text)
  return pandoc.RawBlock(html and "html" or typst and "typst" or "openxml", text)
end

local function styled(blocks, style)
  return pandoc.Div(blocks, { ["custom-style"] = style })
end

local function for_this_format(div)
  if div.classes:includes("content-visible") then
    return html and div.content or {}
  end
end

local floats, sections = { fig = 0, tbl = 0 }, { body = 0, appendix = 0 }
local section, subsection = nil, 0

local function number_float(div)
  local kind = div.identifier:match("^(%a+)%-")
  if WORDS[kind] then
    floats[kind] = floats[kind] + 1
    labels[div.identifier] = WORDS[kind] .. "\u{a0}" .. floats[kind]
  end
end

local function number_heading(heading)
  local number
  if heading.level == 1 and heading.classes:includes("unnumbered") then
    section = nil
    labels[heading.identifier] = pandoc.utils.stringify(heading)
  elseif heading.level == 1 then
    local part = heading.classes:includes("appendix") and "appendix" or "body"
    sections[part], subsection = sections[part] + 1, 0
    local letter = string.char(65 + (sections[part] - 1) % 26):rep((sections[part] + 25) // 26)
    section = part == "body" and tostring(sections[part]) or letter
    labels[heading.identifier] = (part == "body" and "Section" or "Appendix") .. "\u{a0}" .. section
    number = section
  elseif heading.level == 2 and section then
    subsection = subsection + 1
    number = section .. "." .. subsection
  end
  if number then
    heading.content:insert(1, pandoc.Span(number .. "\u{2002}", { class = "header-section-number" }))
  end
  return heading
end

local function reference(cite)
  local target = cite.citations[1].id
  if labels[target] then
    return pandoc.Link(labels[target], "#" .. target)
  end
  -- Its target is shown only on a screen, or only exported.
  local kind, name = target:match("^(%a%a%a)%-(.+)")
  return kind and pandoc.Str(name) or nil
end

local function take_over(cell)
  local over = pandoc.Inlines({})
  cell.contents = cell.contents:walk({
    Span = function(span)
      if span.classes:includes("over") then
        over = span.content
        return {}
      end
    end,
  })
  return over
end

-- A heading written as "[group]{.over} name" goes in a second row, across its neighbours.
local function with_spanning_headings(grid)
  local row, spans, last, any = grid.head.rows[1], pandoc.List(), nil, false
  for _, cell in ipairs(row.cells) do
    local over = take_over(cell)
    local text = pandoc.utils.stringify(over)
    if text == last then
      spans[#spans].col_span = spans[#spans].col_span + 1
    else
      spans:insert(pandoc.Cell({ pandoc.Plain(over) }, "AlignCenter", 1, 1, { class = #over > 0 and "over" or "" }))
    end
    last, any = text, any or #over > 0
  end
  grid.head = pandoc.TableHead(any and { pandoc.Row(spans), row } or { row })
  return grid
end

-- `short` is how many signs the interval has fewer than its column's longest. Padding for them
-- lines up the estimates to its left.
local function set_interval(span, short, stacked)
  if html then
    span.attributes.style = short > 0 and "--short: " .. short or nil
  elseif typst then
    span.content:insert(1, pandoc.RawInline("typst", "#interval(" .. (stacked and 0 or short) .. ")["))
    span.content:insert(pandoc.RawInline("typst", "]"))
  end
  if stacked and not html then
    span.content:insert(1, pandoc.LineBreak())
  end
end

local function set_intervals(rows, stacked)
  local found, longest = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row.cells) do
      local line = cell.contents[1] and cell.contents[1].content
      local last = line and line[#line]
      if last and last.t == "Span" and last.classes:includes("interval") then
        local signs = pandoc.text.len(pandoc.utils.stringify(last))
        longest[column] = math.max(longest[column] or 0, signs)
        table.insert(found, { last, column, signs })
      end
    end
  end
  for _, each in ipairs(found) do
    set_interval(each[1], longest[each[2]] - each[3], stacked)
  end
end

local function as_grid(div)
  local stacked = div.classes:includes("stacked")
  local grid = with_spanning_headings(div.content[1])
  for _, body in ipairs(grid.bodies) do
    set_intervals(body.body, stacked)
  end
  if div.classes:includes("total") and html then
    local rows = grid.bodies[1].body
    grid.foot = pandoc.TableFoot({ rows:remove(#rows) })
    grid.bodies[1].body = rows
  end
  grid.classes = { typst and "typst:no-figure" or stacked and "stacked" or "beside" }
  return grid
end

local function as_float(div)
  local is_table = div.classes:includes("grid")
  local body = is_table and as_grid(div) or div.content[1]
  local caption = div.content[2] and div.content[2].content or pandoc.Inlines({})
  if labels[div.identifier] then
    caption = pandoc.Inlines({ pandoc.Strong(labels[div.identifier] .. "."), pandoc.Space() }) .. caption
  end
  caption = pandoc.Para(caption)
  local blocks
  if html then
    local said = pandoc.Blocks({ raw("<figcaption>"), pandoc.Plain(caption.content), raw("</figcaption>") })
    local shown = pandoc.Blocks({ pandoc.Div(body, { class = "scroll" }) })
    blocks = is_table and said .. shown or shown .. said
    blocks = pandoc.Blocks({ raw("<figure>") }) .. blocks .. { raw("</figure>") }
  elseif typst then
    local long = is_table and #body.bodies > 0 and #body.bodies[1].body > (div.classes:includes("stacked") and 12 or 20)
    local open = is_table and "#captioned-table(" .. tostring(long) .. ")[" or "#captioned-picture["
    local label = div.identifier ~= "" and " <" .. div.identifier .. ">" or ""
    return { raw(open), body, raw("]["), caption, raw("]" .. label) }
  elseif is_table then
    blocks = { styled(caption, "Table Caption"), body }
  else
    blocks = { styled(body, "Captioned Figure"), styled(caption, "Image Caption") }
  end
  return pandoc.Div(blocks, div.attr)
end

local function laid_out(div)
  local has = function(class) return div.classes:includes(class) end
  if labels[div.identifier] or has("grid") or has("picture") then
    return as_float(div)
  elseif has("pagebreak") then
    return html and {} or raw(typst and "#pagebreak(weak: true)" or '<w:p><w:r><w:br w:type="page"/></w:r></w:p>')
  elseif has("details") and html then
    local summary = pandoc.Plain(pandoc.utils.blocks_to_inlines({ div.content:remove(1) }))
    return pandoc.Blocks({ raw("<details><summary>"), summary, raw("</summary>") }) .. div.content .. { raw("</details>") }
  elseif (has("lead") or has("listing")) and typst then
    return pandoc.Blocks({ raw("#" .. div.classes[1] .. "[") }) .. div.content .. { raw("]") }
  elseif (has("tabs") or has("tab") or has("details")) and not html then
    return div.content
  end
end

return {
  { Div = for_this_format },
  { Div = number_float, Header = number_heading },
  { Cite = reference },
  { Div = laid_out, HorizontalRule = typst and function() return raw("#line(length: 100%)") end or nil },
}
