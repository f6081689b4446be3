package Fast "Stiff models with known solutions. Each part rests until its input wakes it"
  model Smooth
    parameter Real reacting = 0 "1 starts Robertson's reaction";
    parameter Real lag = 1e-3, mass_time = 600;
    input Real push, heat, sunshine;
    output Real a(start = reacting, fixed = true), b(start = 0, fixed = true, nominal = 1e-5), c(start = 0, fixed = true);
    output Real swing(start = 0, fixed = true) "Undamped, at 1 rad/s";
    output Real mass(start = 0, fixed = true), sensor(start = 0, fixed = true), missed(start = 0, fixed = true);
    output Real sun_hours(start = 0, fixed = true) "Of a sun that shines for two hours a day, with no event";
    Real speed(start = 0, fixed = true), element(start = 0, fixed = true);
  equation
    der(a) = 1e4 * b * c - 0.04 * a;
    der(b) = -der(a) - der(c);
    der(c) = 3e7 * b * b;
    der(swing) = speed;
    der(speed) = push - swing;
    lag * der(element) = heat - element;
    mass_time * der(mass) = element - mass;
    lag / 10 * der(sensor) = mass - sensor;
    der(missed) = heat - element;
    3600 * der(sun_hours) = sunshine * max(0, 1 - ((time - 43200) / 3600) ^ 2);
  end Smooth;

  model Following "A fast state follows a slow wave, and a clock runs while it is high"
    output Real wave(start = 0, fixed = true);
    output Real time_high(start = 0, fixed = true);
  equation
    der(wave) = 1e4 * (sin(time / 100) - wave);
    der(time_high) = if wave > 0.9 then 1 else 0;
  end Following;

  model Swing "swing = cos(time)"
    input Real heat;
    output Real swing(start = 1, fixed = true), speed(start = 0, fixed = true);
  equation
    der(swing) = speed;
    der(speed) = -swing;
  end Swing;

  model StiffSwing
    extends Swing;
    parameter Integer count = 1;
    Real element[count](each start = 0, each fixed = true);
  equation
    der(element) = {1e4 * (heat - element[i]) for i in 1:count};
  end StiffSwing;

  model ManyStiff
    extends StiffSwing(count = 200);
  end ManyStiff;
end Fast;
