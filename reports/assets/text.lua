-- Keeps text from the data as text in each format. It runs after all of Quarto's filters.

local typst = FORMAT == "typst"

local function quoted(text)
  local escaped = text:gsub('[\\"{}]', function(sign)
    return string.format("\\u{%x}", sign:byte())
  end)
  return '"' .. escaped .. '"'
end

-- Pandoc leaves some Typst markup active, such as a leading "=" or "1.", or a "--".
local function as_string(word)
  local text = word.text
  if not (text:find("^[%w\128-\255]+,?$") or text:find("^%a+%.$") or text:find("^[%d\128-\255]+%.%d+$")) then
    return pandoc.RawInline("typst", "#" .. quoted(text) .. ";")
  end
end

local function as_raw(code)
  return pandoc.RawInline("typst", "#raw(" .. quoted(code.text) .. ");")
end

local function as_code(span)
  if span.classes:includes("code") then
    return { pandoc.RawInline("typst", "#fixed-width["), span, pandoc.RawInline("typst", "];") }
  end
end

-- typst-show.typ has a function for each of these.
local function as_function(div)
  for _, class in ipairs({ "listing", "lead-in", "plain-caption", "uncounted" }) do
    if div.classes:includes(class) then
      return pandoc.Blocks({ pandoc.RawBlock("typst", "#" .. class .. "[") }) .. div.content .. { pandoc.RawBlock("typst", "]") }
    end
  end
end

-- A title or a name that could hold a shortcode is written in hexadecimal.
local function decoded(word)
  local digits = word.text:match("^hex:(%x*)$")
  return digits and pandoc.Inlines((digits:gsub("%x%x", function(pair)
    return string.char(tonumber(pair, 16))
  end)))
end

local function rewrite(document)
  local meta = document.meta
  local printed = pandoc.Pandoc({}, { title = meta.title, author = meta.author, ["by-author"] = meta["by-author"] })
  printed = printed:walk({ Str = decoded })
  meta.pagetitle = printed.meta.title
  if typst then
    printed = printed:walk({ Str = as_string })
    document.blocks = document.blocks:walk({ Str = as_string, Code = as_raw, Span = as_code, Div = as_function })
  end
  for key, value in pairs(printed.meta) do
    meta[key] = value
  end
  document.meta = meta
  return document
end

return { { Pandoc = rewrite } }
