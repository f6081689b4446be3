within BuildingCosim.Valve;
model CoilSegment "A slice of a coil: water and air on either side of the metal"
  parameter Real water_mass(unit = "kg");
  parameter Real air_mass(unit = "kg");
  parameter Real C_metal(unit = "J/K");
  parameter Real T_start(unit = "K");
  input Real hA_water(unit = "W/K") "Conductance from the water to the metal";
  input Real hA_air(unit = "W/K") "Conductance from the metal to the air";
  Fluid.Volume water(final cp = cp_water, mass = water_mass, T_start = T_start);
  Fluid.Volume air(final cp = cp_coil_air, mass = air_mass, T_start = T_start);
  Thermal.HeatCapacitor metal(C = C_metal, T_start = T_start);
  Fluid.Convection water_film(G = hA_water);
  Fluid.Convection air_film(G = hA_air);
  Fluid.Inlet water_inlet;
  Fluid.Outlet water_outlet;
  Fluid.Inlet air_inlet;
  Fluid.Outlet air_outlet;
equation
  connect(water_inlet, water.inlet);
  connect(water.outlet, water_outlet);
  connect(air_inlet, air.inlet);
  connect(air.outlet, air_outlet);
  connect(water.port, water_film.fluid);
  connect(water_film.solid, metal.port);
  connect(metal.port, air_film.solid);
  connect(air_film.fluid, air.port);
end CoilSegment;
