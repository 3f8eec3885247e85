-- Tables for Word. It runs after Quarto has laid out the floats.

local function longest_line(cell)
  local broken = cell.contents:walk({ LineBreak = function() return pandoc.Str("\n") end })
  local longest = 0
  for line in pandoc.utils.stringify(broken):gmatch("[^\n]+") do
    longest = math.max(longest, pandoc.text.len(line))
  end
  return longest
end

-- Word needs to be told the columns' widths. They follow the longest line, up to a limit.
local function fit(grid)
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
      local paragraphs = cell.contents:walk({ Plain = function(line) return pandoc.Para(line.content) end })
      cell.contents = { pandoc.Div(paragraphs, { ["custom-style"] = "Table Text" }) }
    end
  end
  for _, width in ipairs(widths) do
    total = total + width
  end
  for index, column in ipairs(grid.colspecs) do
    grid.colspecs[index] = { column[1], (widths[index] or 1) / math.max(total, 90) }
  end
  grid.attributes["custom-style"] = "Data"
  return { grid, pandoc.Div(pandoc.Para(pandoc.Space()), { ["custom-style"] = "After Table" }) }
end

-- Quarto puts each float in a table of one cell, which would centre all the columns of a table in it.
local function unwrapped(wrapper)
  local rows = wrapper.bodies[1] and wrapper.bodies[1].body or {}
  if #wrapper.colspecs ~= 1 or #rows ~= 1 then return nil end
  local contents, holds_table = rows[1].cells[1].contents, false
  contents:walk({ Table = function() holds_table = true end })
  return holds_table and contents or nil
end

function Table(grid)
  return #grid.head.rows > 0 and fit(grid) or unwrapped(grid)
end
