-- /fn/pace(track, from, to): minutes and seconds for a kilometre, on a track with a point for every second.
return function(track, from, to)
  local metres = fetch(string.format("distance(%s, %d, %d)", track, from, to))
  local seconds = math.floor((to - from) * 1000 / metres + 0.5)
  return string.format("%d:%02d", seconds // 60, seconds % 60)
end
