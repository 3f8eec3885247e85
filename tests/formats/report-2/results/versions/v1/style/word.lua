-- Word needs to be told the widths of a table's columns. They follow the longest line, up to a limit.

local function styled(blocks, style)
  local paragraphs = pandoc.Blocks(blocks):walk({ Plain = function(line) return pandoc.Para(line.content) end })
  return pandoc.Div(paragraphs, { ["custom-style"] = style })
end

local function longest_line(cell)
  local broken = cell.contents:walk({ LineBreak = function() return pandoc.Str("\n") end })
  local longest = 0
  for line in pandoc.utils.stringify(broken):gmatch("[^\n]+") do
    longest = math.max(longest, pandoc.text.len(line))
  end
  return longest
end

function Table(grid)
  local rows, widths, total = pandoc.List(grid.head.rows):clone(), {}, 0
  for _, body in ipairs(grid.bodies) do
    rows:extend(body.body)
  end
  for number, row in ipairs(rows) do
    for index, cell in ipairs(row.cells) do
      if #row.cells == #grid.colspecs then
        local most = number <= #grid.head.rows and 12 or 30
        widths[index] = math.max(widths[index] or 0, math.min(longest_line(cell), most) + 3)
      end
      cell.contents = { styled(cell.contents, "Table Text") }
    end
  end
  for _, width in ipairs(widths) do
    total = total + width
  end
  for index, column in ipairs(grid.colspecs) do
    grid.colspecs[index] = { column[1], widths[index] / math.max(total, 90) }
  end
  return { grid, styled({ pandoc.Para({ pandoc.Space() }) }, "After Table") }
end
