within BuildingCosim.Luminaire;
partial model Interface "The signals and parameters of the luminaire plant, at every fidelity"
  parameter Boolean metered = true "False drops electric_energy, which leaves the low fidelity without a state";
  parameter Real room_area(unit = "m2", min = 0.1) = 20 "Floor area; the lighting is sized to it";
  parameter Real design_illuminance(unit = "lx", min = 1) = 500 "On the work plane at full output, without daylight";
  parameter Real efficacy(unit = "lm/W", min = 1, max = 250) = 120 "Light per electric power at full output, driver included";
  parameter Real utilisation(unit = "1", min = 0.01, max = 1) = 0.5 "Share of the light that reaches the work plane";
  parameter Real standby_power_density(unit = "W/m2", min = 0) = 0.1 "Power per floor area when off";
  parameter Real linear_dimming(unit = "1", min = 0, max = 1) = 0 "0 for the DALI curve, 1 for output equal to dimming";
  parameter Real daylight_factor(unit = "1", min = 0, max = 1) = 0.02 "Indoor over diffuse outdoor illuminance";
  parameter Real sunlight_factor(unit = "1", min = 0, max = 1) = 0.004 "The same for direct sun, behind blinds (high only)";
  parameter Real fade_time(unit = "s", min = 0.01) = 2 "Time to cover 95 % of a change in level (high only)";
  parameter Real warm_up_time(unit = "s", min = 1) = 900 "Time constant of the heat sink (high only)";
  parameter Real thermal_droop(unit = "1/K", min = 0, max = 0.01) = 0.002 "Light lost per kelvin of the LEDs (high only)";
  parameter Real start_dimming(unit = "1", min = 0, max = 1) = 0 "Level at the start (high only)";

  input Real dimming(unit = "1", min = 0, max = 1, start = 0) "Level asked for: the DALI level over 254; 0 is off";
  input Real occupancy(unit = "1", min = 0, max = 1, start = 1) "Share of the lighting that presence detection leaves on";
  input Real outdoor_illuminance(unit = "lx", min = 0, max = 150000, start = 0) "Global horizontal illuminance";
  input Real diffuse_illuminance(unit = "lx", min = 0, max = 100000, start = 0) "Diffuse horizontal illuminance";

  output Real light_output(unit = "1", min = 0, max = 1) "Drive of the LEDs, as a share of full output";
  output Real illuminance(unit = "lx", min = 0) "On the work plane, from lamps and daylight";
  output Real electric_illuminance(unit = "lx", min = 0) "On the work plane, from the lamps";
  output Real daylight_illuminance(unit = "lx", min = 0) "On the work plane, from daylight";
  output Real electric_power(unit = "W", min = 0) "Power drawn, standby included";
  EnergyOutput electric_energy if metered "Integral of electric_power";
  output Real heat(unit = "W") "Heat given to the room, absorbed light included";
  output Real floor_area(unit = "m2", min = 0) "Floor area";
end Interface;
