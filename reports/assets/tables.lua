-- Lays out what a Markdown table cannot say: spanning headings, a row of totals, and intervals
-- that line up beside their estimates or stand under them.

local html, typst = FORMAT:match("html") ~= nil, FORMAT == "typst"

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
local function span_headings(grid)
  local row, spans, last, any = grid.head.rows[1], pandoc.List(), nil, false
  for _, cell in ipairs(row and row.cells or {}) do
    local over = take_over(cell)
    local text = pandoc.utils.stringify(over)
    if text == last then
      spans[#spans].col_span = spans[#spans].col_span + 1
    else
      spans:insert(pandoc.Cell({ pandoc.Plain(over) }, "AlignCenter", 1, 1, { class = #over > 0 and "over" or "" }))
    end
    last, any = text, any or #over > 0
  end
  if any then
    grid.head = pandoc.TableHead({ pandoc.Row(spans), row })
  end
end

-- Takes the " [lower, upper]" off the end of a line.
local function take_interval(line)
  local lower, upper = line[#line - 2], line[#line]
  if #line > 4 and lower.t == "Str" and upper.t == "Str" and lower.text:find("^%[.*,$") and upper.text:find("%]$") then
    for _ = 1, 4 do line:remove() end
    return lower.text .. "\u{a0}" .. upper.text
  end
end

-- `short` is how many signs the interval has fewer than its column's longest. Padding for them
-- lines up the estimates to its left.
local function set_interval(line, interval, short, stacked)
  line:insert(stacked and not html and pandoc.LineBreak() or pandoc.Space())
  if typst then
    local open = "#interval(" .. (stacked and 0 or short) .. ")["
    line:extend({ pandoc.RawInline("typst", open), pandoc.Str(interval), pandoc.RawInline("typst", "]") })
  else
    line:insert(pandoc.Span(interval, { class = "interval", style = html and "--short: " .. short or nil }))
  end
end

local function set_intervals(rows, stacked)
  local found, longest = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row.cells) do
      local first = cell.contents[1]
      local interval = first and first.t == "Plain" and take_interval(first.content)
      if interval then
        longest[column] = math.max(longest[column] or 0, pandoc.text.len(interval))
        table.insert(found, { line = first.content, interval = interval, column = column })
      end
    end
  end
  for _, cell in ipairs(found) do
    set_interval(cell.line, cell.interval, longest[cell.column] - pandoc.text.len(cell.interval), stacked)
  end
end

-- Only a web page can lead to the trials.
local function unlinked(link)
  return not html and link.target:find("^%.%./%.%./trials%.html") and link.content or nil
end

local function unless_trials(span)
  return not html and span.classes:includes("trials") and {} or nil
end

local function mark_tables(div)
  for _, class in ipairs({ "stacked", "total" }) do
    for _, block in ipairs(div.classes:includes(class) and div.content or {}) do
      if block.t == "Table" then block.classes:insert(class) end
    end
  end
  return div
end

local function lay_out(grid)
  span_headings(grid)
  for _, body in ipairs(grid.bodies) do
    set_intervals(body.body, grid.classes:includes("stacked"))
  end
  if grid.classes:includes("total") and html then
    local rows = grid.bodies[1].body
    grid.foot = pandoc.TableFoot({ rows:remove(#rows) })
    grid.bodies[1].body = rows
  end
  -- Columns take the width that their content needs.
  for index, column in ipairs(grid.colspecs) do
    grid.colspecs[index] = { column[1] }
  end
  return grid
end

return {
  {
    Pandoc = function(document)
      return document:walk({ Div = mark_tables, Link = unlinked, Span = unless_trials }):walk({ Table = lay_out })
    end,
  },
}
