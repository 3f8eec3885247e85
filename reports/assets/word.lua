-- Tables for Word. It runs after Quarto has laid out the floats.

local function longest_line(cell)
  local longest, length = 0, 0
  for _, word in ipairs(cell.contents[1] and cell.contents[1].t == "Plain" and cell.contents[1].content or {}) do
    length = word.t == "LineBreak" and 0 or length + utf8.len(word.text or pandoc.utils.stringify(word))
    longest = math.max(longest, length)
  end
  return longest
end

-- Word needs to be told the columns' widths. They follow the longest line, up to a limit.
local function fitted(grid)
  local rows, columns, widths, total = pandoc.List(grid.head.rows):clone(), grid.colspecs, {}, 0
  local headings = #rows
  for _, body in ipairs(grid.bodies) do
    rows:extend(body.body)
  end
  for number, row in ipairs(rows) do
    for index, cell in ipairs(#row.cells == #columns and row.cells or {}) do
      local most = number <= headings and 12 or 30
      widths[index] = math.max(widths[index] or 0, math.min(longest_line(cell), most) + 3)
    end
  end
  for _, width in ipairs(widths) do
    total = total + width
  end
  for index, column in ipairs(columns) do
    columns[index] = { column[1], (widths[index] or 1) / math.max(total, 90) }
  end
  grid.colspecs, grid.attributes["custom-style"] = columns, "Data"
  return grid
end

-- Quarto puts each float in a table of one cell, which would centre all the columns of a table in it.
local function unwrapped(wrapper)
  local rows = wrapper.bodies[1] and wrapper.bodies[1].body or {}
  if #wrapper.colspecs ~= 1 or #rows ~= 1 then return nil end
  local contents = rows[1].cells[1].contents
  local float = contents[1] and contents[1].t == "Div" and contents[1].identifier or ""
  return float:find("^tbl%-") and contents or nil
end

-- Word joins two tables that touch, so a thin line follows each.
function Table(grid)
  local gap = pandoc.Div(pandoc.Para(pandoc.Space()), { ["custom-style"] = "After Table" })
  return #grid.head.rows > 0 and { fitted(grid), gap } or unwrapped(grid) or { grid, gap }
end
