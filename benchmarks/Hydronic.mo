package Hydronic "A building in the manner of the large libraries, written without them"
  function lookUp "Cubic interpolation in a table that repeats each day"
    input Real table[:];
    input Real seconds;
    output Real value;
  protected
    Integer rows = size(table, 1), row;
    Real place, share, before, left, right, after;
  algorithm
    place := seconds / 86400 * rows;
    row := integer(floor(place));
    share := place - row;
    before := table[mod(row - 1, rows) + 1];
    left := table[mod(row, rows) + 1];
    right := table[mod(row + 1, rows) + 1];
    after := table[mod(row + 2, rows) + 1];
    value := left + share / 2 * (right - before + share * (2 * before - 5 * left + 4 * right - after
      + share * (3 * (left - right) + after - before)));
    annotation(Inline = false);
  end lookUp;

  function emission "Of a black surface, in W/m2"
    input Real T;
    output Real flux;
  algorithm
    assert(T > 200 and T < 400, "The surface's temperature is outside its range");
    flux := 5.67e-8 * T ^ 4;
    annotation(Inline = false);
  end emission;

  function enthalpy "Of water, in J/kg"
    input Real T;
    output Real h;
  algorithm
    assert(T > 272 and T < 403, "The water's temperature is outside its range");
    h := (T - 273.15) * (4186 + 0.004 * (T - 308) ^ 2);
    annotation(Inline = false);
  end enthalpy;

  function signedPower "A power law that is linear within `linear` of zero"
    input Real x, exponent, linear;
    output Real y = x * (x ^ 2 + linear ^ 2) ^ ((exponent - 1) / 2);
  algorithm
  end signedPower;

  model Wall "Four layers between two surfaces without mass"
    parameter Real area = 20;
    parameter Real capacity[4] = {2e3, 4e4, 1.6e5, 8e3} "J/(m2.K), from outside";
    parameter Real conductance[5] = {60, 0.6, 0.9, 14, 90};
    input Real outdoor, sun, air;
    output Real heat "Into the room";
    Real T[4](start = {275, 284, 291, 292}, each fixed = true, each nominal = 300);
    Real outside(start = 275, nominal = 300), inside(start = 292, nominal = 300), flux[5];
  equation
    flux = conductance .* (cat(1, {outside}, T) - cat(1, T, {inside}));
    flux[1] = 0.6 * sun + 15 * (outdoor - outside) + 0.9 * (emission(outdoor - 8) - emission(outside));
    flux[5] = 1.5 * signedPower(inside - air, 4 / 3, 0.1) + 0.9 * (emission(inside) - emission(air));
    capacity .* der(T) = flux[1:4] - flux[2:5];
    heat = area * flux[5];
  end Wall;

  model Zone "Two walls, a radiator under its own PI loop, and a leak"
    parameter Real facing "The hour of most sun";
    input Real outdoor, sun, supply, pressure, setpoint, gains;
    output Real water "kg/s";
    Real air(start = 293, fixed = true, nominal = 300), sensor(start = 293, fixed = true, nominal = 300);
    Real cell[3](each start = 310, each fixed = true, each nominal = 300), emitted[3];
    Real stem(start = 0.3, fixed = true), integral(start = 0.3, fixed = true), demand, limited;
    Real overpressure(start = 0, fixed = true, nominal = 10), leaked;
    Real lit = sun * (1 + cos(6.283185307179586 * (time / 86400 - facing / 24))) / 2;
    Wall wall[2](each outdoor = outdoor, each air = air, sun = {lit, sun - lit});
  equation
    demand = integral + 0.3 * (setpoint - sensor);
    limited = smooth(0, noEvent(min(max(demand, 0), 1)));
    900 * der(integral) = limited - integral;
    der(stem) = noEvent(min(max((limited - stem) / 0.5, -1 / 120), 1 / 120));
    water = (2e-6 + 2e-4 * stem ^ 2) * signedPower(pressure, 0.5, 100);
    for i in 1:3 loop
      emitted[i] = 6 * signedPower(cell[i] - air, 1.24, 0.1);
      2e4 * der(cell[i]) = water * (enthalpy(if i == 1 then supply else cell[i - 1]) - enthalpy(cell[i])) - emitted[i];
    end for;
    leaked = 0.01 * signedPower(overpressure, 0.65, 0.1);
    7e-4 * der(overpressure) = 0.015 * (1 + gains / 300) - leaked;
    2e5 * der(air) = sum(emitted) + sum(wall.heat) + gains + 1.5 * lit + 1006 * leaked * (outdoor - air);
    20 * der(sensor) = air - sensor;
  end Zone;

  model Building "100 states with time constants from 0.1 s to days, 25 nonlinear loops, tables and events"
    parameter Real outdoors[24] = {274 - 4 * cos((hour - 3) / 3.82) + 0.4 * sin(2.3 * hour) for hour in 1:24};
    parameter Real sunshine[24] = {max(0, 400 * sin((hour - 8) / 3.2)) * (0.8 + 0.2 * cos(hour ^ 2)) for hour in 1:24};
    input Real supply_setpoint(unit = "K", min = 308, max = 343, start = 323);
    input Real pump_speed(min = 0.3, max = 1, start = 0.7);
    output Real air[6](each unit = "K") = zone.air;
    output Real energy(unit = "J", start = 0, fixed = true, nominal = 1e6);
    output Real supply(unit = "K", start = 320, fixed = true, nominal = 300);
    Real boiler(start = 320, fixed = true, nominal = 300), speed(start = 0.7, fixed = true);
    Real pressure(start = 2e4, nominal = 1e4), water, burner;
    Real outdoor = lookUp(outdoors, time), sun = noEvent(max(0, lookUp(sunshine, time)));
    // Off the hour, or the sample below would tie with it, which solvers settle differently.
    Boolean occupied = mod(time, 86400) >= 6.9 * 3600 and mod(time, 86400) < 18.9 * 3600;
    Boolean firing(start = true, fixed = true);
    discrete Real gains(start = 0, fixed = true);
    Zone zone[6](facing = {8, 10, 12, 13, 15, 17}, each outdoor = outdoor, each sun = sun, each supply = supply,
      each pressure = pressure, each gains = gains, each setpoint = if occupied then 294 else 290);
  equation
    2 * der(speed) = pump_speed - speed;
    water = sum(zone.water);
    pressure = 5e4 * speed ^ 2 - 8e5 * signedPower(water, 2, 1e-3);
    firing = boiler < supply_setpoint - 2 or pre(firing) and boiler < supply_setpoint + 3;
    burner = if firing then 9000 * noEvent(min(max(0.25 + (supply_setpoint - boiler) / 10, 0.25), 1)) else 0;
    2e5 * der(boiler) = burner + sum(zone[i].water * enthalpy(zone[i].cell[3]) for i in 1:6) - water * enthalpy(boiler);
    2 * der(supply) = water * (boiler - supply) + 1e-4 * (288 - supply);
    der(energy) = burner;
    when sample(0, 3600) then
      gains = if occupied then 200 + 100 * sin(time / 5000) else 20;
    end when;
  end Building;
end Hydronic;
