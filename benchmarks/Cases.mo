package Cases "Models of different numerical character, for benchmarks and for the engine's tests"
  model Zones "A ring of cooled zones, each with a slab: smooth, and not stiff"
    parameter Integer count = 5;
    parameter Real air_capacity = 1.2e6, slab_capacity = 2.5e7, envelope = 90, surface = 550, partition = 45;
    parameter Real supply = 13, largest_flow = 0.45, start_temperature = 23;
    input Real flow_share[count](each min = 0, each max = 1);
    input Real outdoor(min = 20, max = 35, start = 27);
    input Real sun(min = 0, max = 600);
    output Real air[count](each start = start_temperature, each fixed = true);
    output Real energy(start = 0, fixed = true, nominal = 1e3) "Of the fan, in kWh";
    Real slab[count](each start = start_temperature, each fixed = true);
  equation
    for i in 1:count loop
      air_capacity * der(air[i]) = envelope * (outdoor - air[i]) + surface * (slab[i] - air[i]) + sun / 3
        + 1006 * largest_flow * flow_share[i] * (supply - air[i]) + partition * (air[mod(i, count) + 1] + air[mod(i - 2, count) + 1] - 2 * air[i]);
      slab_capacity * der(slab[i]) = surface * (air[i] - slab[i]) + 2 * sun / 3;
    end for;
    der(energy) = (largest_flow * sum(flow_share)) ^ 2 / 3000;
  end Zones;

  model Stiff "A radiator of small water cells heats a room: time constants from 0.05 s to a day"
    parameter Integer cells = 8;
    input Real valve(min = 0.05, max = 1, start = 0.5);
    input Real outdoor(min = -5, max = 10, start = 0);
    output Real room(start = 20, fixed = true);
    output Real sensor(start = 20, fixed = true);
    output Real wall(start = 18, fixed = true);
    Real water[cells](each start = 40, each fixed = true);
    Real heat[cells];
  equation
    for i in 1:cells loop
      heat[i] = 4 * (water[i] - room) * (1 + (water[i] - room) ^ 2) ^ 0.15;
      400 * der(water[i]) = 4186 * 0.1 * valve * ((if i == 1 then 60 else water[i - 1]) - water[i]) - heat[i];
    end for;
    3e5 * der(room) = sum(heat) + 400 * (wall - room) + 40 * (outdoor - room);
    1e7 * der(wall) = 400 * (room - wall) + 70 * (outdoor - wall);
    0.05 * der(sensor) = room - sensor;
  end Stiff;

  model Ducts "A fan presses air through a duct into two rooms: pressures settle in milliseconds, walls in days"
    input Real speed(min = 0.3, max = 1, start = 0.6);
    input Real damper[2](each min = 0.1, each max = 1, each start = 0.5);
    output Real air[2](each start = 24, each fixed = true);
    output Real duct(start = 100, fixed = true, nominal = 100) "Pressure, in Pa";
    Real room[2](each start = 5, each fixed = true, each nominal = 10) "Pressures, in Pa";
    Real wall[2](each start = 24, each fixed = true);
    Real supplied[2], leaked[2] "In kg/s";
  equation
    1e-4 * der(duct) = (500 * speed ^ 2 - duct) / 400 - sum(supplied);
    for i in 1:2 loop
      supplied[i] = 0.03 * damper[i] * (duct - room[i]) / ((duct - room[i]) ^ 2 + 1) ^ 0.25;
      leaked[i] = 0.08 * room[i] / (room[i] ^ 2 + 1) ^ 0.25;
      2e-3 * der(room[i]) = supplied[i] - leaked[i];
      4e5 * der(air[i]) = 1006 * supplied[i] * (15 - air[i]) + 350 * (wall[i] - air[i]) + 900 * i;
      2e7 * der(wall[i]) = 350 * (air[i] - wall[i]) + 60 * (30 - wall[i]);
    end for;
  end Ducts;

  model Switching "A heater with hysteresis, which switches about every two minutes"
    parameter Real time_constant = 4000, rise = 45, low = 20, high = 20.6;
    input Real outdoor(min = -5, max = 5, start = 0);
    output Real room(start = high, fixed = true);
    output Real hours_on(start = 0, fixed = true);
    output Boolean heating(start = false, fixed = true);
  equation
    when {room < low, room > high} then
      heating = room < low;
    end when;
    time_constant * der(room) = outdoor + (if heating then rise else 0) - room;
    der(hours_on) = if heating then 1 / 3600 else 0;
  end Switching;

  model Allocating "Takes arrays from the runtime's memory pool, solves a nonlinear equation, and has events"
    function mean_square
      input Real values[:];
      output Real result;
    algorithm
      result := sum(values .* values) / size(values, 1);
      annotation(Inline = false);
    end mean_square;
    parameter Real rate = 0.01;
    parameter Real double_rate = 2 * rate;
    input Real push(min = 0, max = 2, start = 1);
    output Real level(start = 0.5, fixed = true);
    output Real root(start = 1);
    output Integer rises(start = 0, fixed = true);
  equation
    root ^ 3 + exp(root) = 2 + push + level / 5;
    der(level) = rate * mean_square({root, 1, push}) - double_rate * level;
    when level > 0.5 + 0 * mean_square({root, level}) then
      rises = pre(rises) + 1;
    end when;
    assert(push < 10, "push is too hard");
  end Allocating;
end Cases;
