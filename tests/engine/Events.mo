model Events "One of each kind of event, each with a closed form"
  parameter Real period = 7, gain = 1;
  input Real u(start = 0);
  output Real clock = time;
  output Integer ticks(start = 0, fixed = true) "Time events";
  output Real tick_time(start = 0, fixed = true);
  output Integer rises(start = 0, fixed = true) "Events caused by the input";
  output Real rise_time(start = -1, fixed = true);
  output Real area(start = 0, fixed = true);
  output Real crossing_time(start = -1, fixed = true) "Of a variable that no derivative depends on";
  output Real saw(start = 0, fixed = true) "Is set back at each state event";
  Real squared = area ^ 2 + area;
equation
  der(area) = gain * u;
  der(saw) = 1;
  when sample(period, period) then
    ticks = pre(ticks) + 1;
    tick_time = time;
  end when;
  when u > 0.5 then
    rises = pre(rises) + 1;
    rise_time = time;
  end when;
  when squared > 12 then
    crossing_time = time;
  end when;
  when saw > 4.25 then
    reinit(saw, 0);
  end when;
end Events;
