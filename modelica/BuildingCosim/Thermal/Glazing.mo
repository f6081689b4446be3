within BuildingCosim.Thermal;
model Glazing "Sun admitted by a square metre of double glazing, which reflects more at a slant"
  parameter Real solar_factor(unit = "1", min = 0, max = 1) "Solar heat gain coefficient at normal incidence";
  input Real direct_normal(unit = "W/m2") "Beam irradiance, facing the sun";
  input Real direct(unit = "W/m2") "Beam irradiance on the glass";
  input Real diffuse(unit = "W/m2") "Irradiance on the glass from sky and ground";
  Real c(unit = "1") "Cosine of the angle of incidence";
  Real gain(unit = "W/m2") "Heat admitted";
initial equation
  assert(solar_factor >= 0 and solar_factor <= 1, getInstanceName() + ": solar_factor must lie between 0 and 1");
equation
  c = clamp(direct / max(direct_normal, 1e-3), 0, 1);
  // A curve for two clear panes: 1 head-on, 0.85 at 60 degrees, 0 at grazing. Diffuse light takes about its mean.
  gain = solar_factor * (0.871 * diffuse + direct * c * (1.647 + c * (3.9 + c * (-12.612 + c * (11.947 + c * (-3.882))))));
end Glazing;
