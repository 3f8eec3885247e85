-- Lays out what a Markdown table cannot say: spanning headings, a row of totals, and intervals
-- that line up beside their estimates or stand under them.
--
-- Tables are changed in place. `walk` would copy the whole report, at a fifth of a render's time.

local html, typst = FORMAT:match("html") ~= nil, FORMAT == "typst"

local function line_of(cell)
  local first = cell.contents[1]
  return first and first.t == "Plain" and first.content or pandoc.Inlines({})
end

-- A heading written as "[group]{.over} name" goes in a second row, across its neighbours.
local function span_headings(grid)
  local row, spans, last, any = grid.head.rows[1], pandoc.List(), nil, false
  for _, cell in ipairs(row and row.cells or {}) do
    local line, over = line_of(cell), pandoc.Inlines({})
    if line[1] and line[1].t == "Span" and line[1].classes:includes("over") then
      over = line:remove(1).content
    end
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
  if #line > 4 and lower.t == "Str" and upper.t == "Str" then
    local interval = lower.text .. "\u{a0}" .. upper.text
    if interval:find("^%[[%d.,%%\128-\255]+%]$") then
      for _ = 1, 4 do line:remove() end
      return interval
    end
  end
end

-- `short` is how many signs the interval has fewer than its column's longest. Padding for them
-- lines up the estimates to its left.
local function set_interval(line, interval, short, stacked)
  line:insert(stacked and not html and pandoc.LineBreak() or pandoc.Space())
  if typst then
    line:insert(pandoc.RawInline("typst", string.format('#interval(%d, "%s")', stacked and 0 or short, interval)))
  elseif html then
    line:insert(pandoc.RawInline("html", string.format('<span class="interval" style="--short: %d">%s</span>', short, interval)))
  else
    line:insert(pandoc.Str((interval:gsub("\u{a0}", " "))))
  end
end

local function set_estimates(rows, stacked)
  local found, longest = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row.cells) do
      local line = line_of(cell)
      local interval = take_interval(line)
      if interval then
        longest[column] = math.max(longest[column] or 0, utf8.len(interval))
        table.insert(found, { line = line, interval = interval, column = column })
      end
      -- Only a web page can lead to the trials.
      if not html and line[1] and line[1].t == "Link" and line[1].target:find("^%.%./%.%./trials") then
        for index, word in ipairs(line:remove(1).content) do line:insert(index, word) end
      end
    end
  end
  for _, cell in ipairs(found) do
    set_interval(cell.line, cell.interval, longest[cell.column] - utf8.len(cell.interval), stacked)
  end
end

local function lay_out(grid, classes)
  span_headings(grid)
  for _, body in ipairs(grid.bodies) do
    set_estimates(body.body, classes:includes("stacked"))
  end
  if classes:includes("total") and html then
    local rows = grid.bodies[1].body
    grid.foot = pandoc.TableFoot({ rows:remove(#rows) })
  end
  -- Columns take the width that their content needs.
  local columns = pandoc.List()
  for _, column in ipairs(grid.colspecs) do
    columns:insert({ column[1] })
  end
  grid.colspecs = columns
end

local function visit(blocks, classes)
  for _, block in ipairs(blocks) do
    if block.t == "Table" then
      lay_out(block, classes)
    elseif block.t == "Div" then
      visit(block.content, block.classes)
    end
  end
end

function Pandoc(document)
  visit(document.blocks, pandoc.List())
  return document
end
