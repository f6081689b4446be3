package Models
  type Mode = enumeration(off, low, high);

  record Pair
    Real first;
    Real rest[2];
  end Pair;

  function halved "Until it is at most 1, and how often"
    input Real value;
    output Real rest;
    output Integer count = 0;
  algorithm
    rest := value;
    while true loop
      if rest <= 1 then
        break;
      end if;
      rest := rest / 2 "a comment";
      count := count + 1;
    end while;
  end halved;

  function stairs
    input Real value;
    input Real edges[:];
    input Mode mode;
    output Real height;
  protected
    Integer place = 1;
  algorithm
    if mode == Mode.off then
      height := -1;
      return;
    end if;
    for candidate in 2:size(edges, 1) loop
      if value > edges[candidate] then
        place := candidate;
      end if;
    end for;
    height := edges[place];
    for repeat in 1:place loop
      height := height + 10;
    end for;
  end stairs;

  function paired
    input Real value;
    output Pair pair;
  algorithm
    pair.rest := {value, 2 * value};
    pair.first := pair.rest * ([1, 2; 3, 4] * pair.rest);
  end paired;

  function moments
    input Real values[:];
    output Real total;
    output Real squares[size(values, 1)];
  external "C" total = moments(values, size(values, 1), squares) annotation(Include = "
    double moments(const double *v, size_t n, double *s) { double t = 0; while (n--) { t += v[n]; s[n] = v[n] * v[n]; } return t; }");
  end moments;

  model Constructs "Each variable has a closed form in x = 1 + time + u"
    input Real u(min = 0, max = 1);
    parameter Real gain = 2;
    Real ramp(start = 1, fixed = true), x = ramp + u, minus = -ramp;
    Real rest, height, total, squares[2], sum_up, root(start = 1), other, wrapped, waves, speed "Its Jacobian is zero at rest";
    Real few[3], many[14] "Linear systems: one that is unrolled, and one that is not";
    Integer count, ticks(start = 0, fixed = true), flips(start = 0, fixed = true);
    Pair pair;
    Mode mode(start = Mode.off, fixed = true);
    Boolean is_up, is_down = not is_up;
    Real saw(start = 0, fixed = true);
    discrete Real sampled(start = 0, fixed = true);
  equation
    der(ramp) = 1;
    (rest, count) = halved(x);
    height = stairs(x, {0, 2.25, 4.25, 6.25}, mode);
    pair = paired(x);
    (total, squares) = moments({x, gain});
    root ^ 3 + other = x;
    exp(other) + other = exp(root) + root;
    [x, 1, 2; 1, -x, 1; gain, 1, x] * few = {1, 2, 3};
    for row in 1:14 loop
      sum(many[column] * (if row == column then 20 + x else sin(row * column)) for column in 1:14) = row;
    end for;
    wrapped = mod(x, 2.5) + div(-x, 2) + ceil(x);
    waves = sin(x) * cos(3 * x) + log(x) + x ^ 1.3 + tanh(x) + atan2(x, gain);
    speed * abs(speed) + speed ^ 3 = if ramp > 3.3 then x else 0;
    is_up = sin(x) > 0;
    der(saw) = 1;
    when saw > 1.5 then
      reinit(saw, pre(saw) - 1.5);
    end when;
    when sample(0.5, 1) then
      ticks = pre(ticks) + 1;
      sampled = x;
    end when;
    when ramp > 5.1 then
      mode = Mode.high;
    elsewhen ramp > 2.1 then
      mode = Mode.low;
    end when;
    assert(x < 11, "x is " + String(x), AssertionLevel.warning);
    assert(x < 21, "x is far too large");
  algorithm
    sum_up := 0;
    for place in 1:2 loop
      sum_up := sum_up + place * squares[place];
    end for;
    when change(is_up) then
      flips := pre(flips) + 1;
    end when;
  end Constructs;

  model Heater "A room that cools to 0 until its thermostat switches on for good, with a pulse of heat"
    input Real power(min = 0, max = 50, start = 30);
    parameter Real capacity = 100, loss = 1, threshold = 18;
    final parameter Real rate = loss / capacity;
    output Real temperature(start = 20, fixed = true);
    output Real lost = loss * temperature;
    Boolean is_on(start = false, fixed = true);
    parameter Real period = 2, prices[2] = {3, 5};
    discrete Real read_at(start = 0, fixed = true);
    Real price = prices[noEvent(if power > 45 then 3 else 1 + integer(power / 40))];
  equation
    when sample(0, period) then
      read_at = time;
    end when;
    der(temperature) = rate * ((if is_on then power / loss else 0) - temperature);
    when temperature < threshold then
      is_on = true;
      reinit(temperature, 1.1 * pre(temperature));
    end when;
  end Heater;

  model Tabled
    parameter Real top = 4;
    input Real u(min = 0, max = 1);
    Real level(start = 0, fixed = true), root(start = 1), scheduled;
    output Real looked_up = Modelica.Blocks.value(curve, 1, u + level);
    discrete Real next(start = 0, fixed = true);
  protected
    parameter Modelica.Blocks.Types.ExternalCombiTable1D curve = Modelica.Blocks.Types.ExternalCombiTable1D([0, 0; 1, 1; 2, top], {2});
    parameter Modelica.Blocks.Types.ExternalCombiTimeTable schedule = Modelica.Blocks.Types.ExternalCombiTimeTable([0, 0.2; 1, 0.8; 3, 0.2], {2});
  equation
    when {time >= pre(next), initial()} then
      next = Modelica.Blocks.nextEvent(schedule, time);
    end when;
    scheduled = Modelica.Blocks.timeValue(schedule, 1, time, next, pre(next));
    root ^ 3 + root = looked_up;
    der(level) = 1000 * (scheduled - level) + root;
  end Tabled;
end Models;
