-- Quarto sets each figure and table of a Word file inside a table of one cell, where Word merges it
-- with its neighbours and centres its text. This takes them out again.

if not quarto.doc.is_format("docx") then
  return {}
end

local function styled(blocks, style)
  local paragraphs = pandoc.Blocks(blocks):walk({ Plain = function(line) return pandoc.Para(line.content) end })
  return pandoc.Div(paragraphs, { ["custom-style"] = style })
end

local function rows_of(grid)
  local rows = pandoc.List(grid.head.rows):clone()
  for _, body in ipairs(grid.bodies) do
    rows:extend(body.body)
  end
  return rows
end

-- Word needs to be told the widths. They follow the longest cell, up to a limit.
local function laid_out(grid)
  local widths, total = {}, 0
  for number, row in ipairs(rows_of(grid)) do
    for index, cell in ipairs(row.cells) do
      local letters = pandoc.text.len(pandoc.utils.stringify(cell.contents))
      widths[index] = math.max(widths[index] or 0, math.min(letters, number == 1 and 12 or 30) + 3)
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

local function with_picture(line)
  if line.content:find_if(function(piece) return piece.t == "Image" end) then
    return styled({ line }, "Captioned Figure")
  end
end

-- The styles keep a picture or a table on the same page as its caption.
local function unwrapped(blocks)
  local holds_table = false
  blocks:walk({ Table = function() holds_table = true end })
  return blocks:walk({
    Para = with_picture,
    Plain = with_picture,
    RawInline = function(raw)
      raw.text = holds_table and raw.text:gsub("ImageCaption", "TableCaption") or raw.text
      return raw
    end,
  })
end

return {
  Table = function(grid)
    local rows = rows_of(grid)
    if #rows == 1 and #rows[1].cells == 1 then
      return unwrapped(rows[1].cells[1].contents)
    end
    return laid_out(grid)
  end,
}
