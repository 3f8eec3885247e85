-- Keeps text as text in each format. Under `quarto render` it runs after shortcodes are resolved.

local typst = FORMAT == "typst"

local function quoted(text)
  local escaped = text:gsub('[\\"{}]', function(sign)
    return string.format("\\u{%x}", sign:byte())
  end)
  return '"' .. escaped .. '"'
end

-- Pandoc leaves some Typst markup active, such as a leading "=" or "1.", or a "--".
local function as_string(word)
  if not (word.text:find("^[%w\128-\255]+,?$") or word.text:find("^%a+%.$")) then
    return pandoc.RawInline("typst", "#" .. quoted(word.text) .. ";")
  end
end

local function as_raw(code)
  return pandoc.RawInline("typst", "#raw(" .. quoted(code.text) .. ");")
end

local function as_notice(div)
  if div.classes:includes("notice") then
    local open = pandoc.RawBlock("typst", "#notice(" .. quoted(div.classes[2]) .. ")[")
    local title = div.content:remove(1)
    local blocks = pandoc.Blocks({ open, title, pandoc.RawBlock("typst", "][") })
    return blocks .. div.content .. { pandoc.RawBlock("typst", "]") }
  end
end

local function as_code(span)
  if span.classes:includes("code") then
    return pandoc.Code(pandoc.utils.stringify(span))
  end
end

-- Columns take the width that their content needs.
local function natural_widths(grid)
  for index, column in ipairs(grid.colspecs) do
    grid.colspecs[index] = { column[1] }
  end
  return grid
end

local function decoded(field)
  local digits = pandoc.utils.stringify(field):match("^hex:(%x*)$")
  if not digits then
    return field
  end
  local text = digits:gsub("%x%x", function(pair)
    return string.char(tonumber(pair, 16))
  end)
  return pandoc.Inlines(text)
end

local function front_matter(meta)
  meta.title = decoded(meta.title)
  meta.pagetitle = meta.title
  meta.byline = meta.byline and meta.byline:map(decoded)
  meta.author = meta.byline
  return meta
end

local function for_typst(document)
  local strings = { Str = as_string, Code = as_raw }
  document.blocks = document.blocks:walk(strings):walk({ Div = as_notice })
  -- Other metadata holds file names, which must stay as they are.
  local printed = pandoc.Meta({ title = document.meta.title, byline = document.meta.byline })
  for key, value in pairs(pandoc.Pandoc({}, printed):walk(strings).meta) do
    document.meta[key] = value
  end
  return document
end

return {
  { Span = as_code, Table = natural_widths, Meta = front_matter },
  typst and { Pandoc = for_typst } or {},
}
