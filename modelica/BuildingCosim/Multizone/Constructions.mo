within BuildingCosim.Multizone;
package Constructions "The office's layers, from the outside; insulation makes up the rest of each U-value"
  constant Real wall_resistance[2](each unit = "m2.K/W") = {0.1 / 0.77, 0.1 / 0.51} "Brick; plastered concrete block";
  constant Real wall_capacity[2](each unit = "J/(m2.K)") = {0.1 * 1750 * 840, 0.1 * 1400 * 1000};
  constant Real roof_resistance[2](each unit = "m2.K/W") = {0.1 / 1.35, 0.0125 / 0.21} "Concrete deck; plasterboard ceiling";
  constant Real roof_capacity[2](each unit = "J/(m2.K)") = {0.1 * 2000 * 1000, 0.0125 * 800 * 1000};
  constant Real plenum(unit = "m2.K/W") = 0.18 "The air between deck and ceiling";
  constant Real floor_resistance(unit = "m2.K/W") = 0.1 / 1.35 "Concrete slab";
  constant Real floor_capacity(unit = "J/(m2.K)") = 0.1 * 2000 * 1000;
  constant Real carpet(unit = "m2.K/W") = 0.06;
  constant Real lining_resistance(unit = "m2.K/W") = 0.025 / 0.21 "Two plasterboards on the inner walls, as large as the floor";
  constant Real lining_capacity(unit = "J/(m2.K)") = 0.025 * 800 * 1000;
  constant Real convection(unit = "W/(m2.K)") = 3 "Indoors, with mixing ventilation";
  constant Real inner_film(unit = "m2.K/W") = 0.13 "The indoor film that a U-value includes, by ISO 6946";
  constant Real outer_film(unit = "m2.K/W") = 0.04 "The outdoor one";
  constant Real absorptance(unit = "1") = 0.6 "Share of the sun that facade and roof absorb";
end Constructions;
