within BuildingCosim.Chiller;
function yorkApproach "The YorkCalc correlation for a cooling tower, with the coefficients of EnergyPlus"
  input Real w(unit = "degC") "Wet bulb";
  input Real r(unit = "K") "Range: entering less leaving water";
  input Real g(unit = "1") "L/G: water flow over air flow, each as a share of design";
  output Real approach(unit = "K") "Leaving water less wet bulb";
algorithm
  approach :=
    -0.359741205 + w * (-0.055053608 + w * 0.0023850432)
    + r * (0.173926877 + w * (-0.0248473764 + w * 0.00048430224)
      + r * (-0.005589849456 + w * (0.0005770079712 - w * 1.342427256e-05)))
    + g * (2.84765801111111 + w * (-0.121765149 + w * 0.0014599242)
      + r * (1.680428651 + w * (-0.0166920786 - w * 0.0007190532)
        + r * (-0.025485194448 + w * (4.87491696e-05 + w * 2.719234152e-05)))
      + g * (-0.0653766255555556 + w * (-0.002278167 + w * 0.0002500254)
        + r * (-0.0910565458 + w * (0.00318176316 + w * 3.8621772e-05)
          + r * (-0.0034285382352 + w * (8.56589904e-06 - w * 1.516821552e-06)))));
end yorkApproach;
