-- The functions that Lua runs. The script returns the table that holds them.

-- Lists the words of a text, the commonest first.
local function count_words(text)
  local counts, words = {}, {}
  for word in text:lower():gmatch("%a+") do
    if not counts[word] then
      words[#words + 1] = word
    end
    counts[word] = (counts[word] or 0) + 1
  end
  table.sort(words, function(a, b)
    return counts[a] > counts[b]
  end)
  for place, word in ipairs(words) do
    words[place] = word:gsub("^.", string.upper) .. " " .. counts[word]
  end
  return table.concat(words, "\n")
end

local Vector = {}
Vector.__index = Vector

local function vector(x, y)
  return setmetatable({ x = x, y = y }, Vector)
end

function Vector.__add(a, b)
  return vector(a.x + b.x, a.y + b.y)
end

function Vector:distance(other)
  local dx, dy = self.x - other.x, self.y - other.y
  return math.sqrt(dx * dx + dy * dy)
end

local Ball = {}
Ball.__index = Ball

function Ball:move()
  self.speed.y = self.speed.y - 0.3
  self.place = self.place + self.speed
  if self.place.y < 0 then
    self.speed.y = math.abs(self.speed.y) * 0.9
  end
end

function Ball:collide(other)
  if self.place:distance(other.place) < 4 then
    self.speed, other.speed = other.speed, self.speed
    self.hits = self.hits + 1
  end
end

-- Plays frames of a game in which balls fall, bounce and collide. The text's bytes place them.
local function play(text)
  local balls = {}
  for index = 1, 16 do
    local x, y, dx, dy = text:byte(index * 4, index * 4 + 3)
    local place, speed = vector(x % 32 + 0.5, y % 32 + 0.5), vector(dx % 5 / 2 - 1, dy % 5 / 2)
    balls[index] = setmetatable({ place = place, speed = speed, hits = 0 }, Ball)
  end
  for _ = 1, 20 do
    for index, ball in ipairs(balls) do
      ball:move()
      for other = 1, index - 1 do
        ball:collide(balls[other])
      end
    end
  end
  for index, ball in ipairs(balls) do
    local x, y = math.floor(ball.place.x * 1000), math.floor(ball.place.y * 1000)
    balls[index] = string.format("%d %d %d", x, y, ball.hits)
  end
  return table.concat(balls, "\n")
end

return { count_words = count_words, play = play }
